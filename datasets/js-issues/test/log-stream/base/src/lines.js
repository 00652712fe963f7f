export async function* lines(chunks) {
  let pending = "";
  for await (const chunk of chunks) {
    const parts = (pending + chunk.toString()).split("\n");
    pending = parts.pop();
    yield* parts;
  }
  if (pending) yield pending;
}
