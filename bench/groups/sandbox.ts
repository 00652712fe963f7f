import type { Group } from "../benchmark.ts";
import { atLeastTimesFaster, interleave } from "../compare.ts";

export const sandbox: Group = async function* ({ run, tangle }) {
  await tangle("sandbox", "create", "--name", "warm", "--from", ".");
  const createThenExec = (...flags: string[]) => ({
    name: `${["create", ...flags].join(" ")}, exec`,
    async run() {
      await tangle("sandbox", "create", "--name", "new", ...flags);
      await tangle("exec", "new", "--", "true");
    },
    after: () => tangle("sandbox", "delete", "--force", "new"),
  });
  const [srt, exec, empty, fromSource] = await interleave(31, [
    { name: "srt true", run: () => run(["srt", "true"]) },
    { name: "exec box -- true", run: () => tangle("exec", "warm", "--", "true") },
    createThenExec(),
    createThenExec("--from", "."),
  ]);
  yield atLeastTimesFaster(15, exec, srt);
  yield atLeastTimesFaster(4, empty, srt);
  yield atLeastTimesFaster(4, fromSource, srt);
};
