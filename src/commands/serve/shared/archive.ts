import { errnoOf, messageOf, TangleError } from "../../../base/errors.ts";

/** Runs work on an archive. A closed terminal ends it as Ctrl-C does, so that its half-made files are removed. */
export async function withArchive<T>(signal: AbortSignal, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const hangUp = new AbortController();
  process.once("SIGHUP", () => hangUp.abort(new TangleError("CANCELLED", "The terminal was closed")));
  try {
    return await work(AbortSignal.any([signal, hangUp.signal]));
  } catch (thrown) {
    if (!/^(EACCES|EPERM|EROFS|ENOTDIR|EEXIST)$/.test(errnoOf(thrown) ?? "")) throw thrown;
    const nextStep = "Run it as the server's account, with a file and a TANGLE_HOME that it may use.";
    throw new TangleError("FILE_INVALID", "A file cannot be read or written", { cause: messageOf(thrown), nextStep });
  }
}
