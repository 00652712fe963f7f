// What a turn puts in its sandbox's home for the agent: the prompt's images, and the user's own instructions.
import { readFileSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, posix } from "node:path";
import type { TurnRequest } from "../../api/prompt.ts";
import { TangleError } from "../../base/errors.ts";
import { tryRead } from "../../base/try-read.ts";
import type { Harness, TurnSetup } from "../../harnesses/harness.ts";
import { credentialSign, isDistinctive } from "../../workspace/source/credentials.ts";
import { packEntries, type TarEntry } from "../../workspace/tree/archive.ts";
import { namePaths } from "../../workspace/tree/paths.ts";
import { namesIn } from "../../workspace/tree/walk.ts";
import type { Context } from "../engine.ts";
import { exchange } from "../sandboxes/exchange.ts";
import type { Guest } from "../sandboxes/guest.ts";

const MAX_PERSONAL_BYTES = 256 * 2 ** 20;
const MAX_PERSONAL_FILES = 20_000;
const MAX_SEARCHED_BYTES = 2 ** 20;
const KEY_VARIABLE = /_(KEY|TOKEN|SECRET)$/;
/** `.system` holds the skills that codex installs by itself. */
const NOT_THE_USERS = /^(\.git|\.system|node_modules|\.venv|__pycache__)$/;

export function checkAttachments(
  { remote }: Pick<Context, "remote">,
  request: Pick<TurnRequest, "images">,
  session: Pick<TurnRequest, "personal">,
  harness: Harness,
): void {
  if (request.images?.length && !harness.takesImages)
    throw new TangleError("UNSUPPORTED", `${harness.id} cannot be given images`, {
      nextStep: "Choose another --harness.",
    });
  if (session.personal && remote) {
    throw new TangleError("UNSUPPORTED", "--personal cannot be used on a server", {
      cause: "it cannot read your home folder",
      nextStep: "Put the instructions and skills in a --profile.",
    });
  }
}

export async function placeImages(
  guest: Guest,
  request: TurnRequest,
  { sessionDir }: TurnSetup,
  signal: AbortSignal,
): Promise<TurnSetup["images"]> {
  const images = (request.images ?? []).map((image) => {
    const name = `${Bun.hash(image.data).toString(16)}.${basename(image.mediaType)}`;
    return { ...image, path: `${sessionDir}/images/${name}` };
  });
  for (const { path, data: content } of images)
    await exchange(
      guest,
      { op: "files", action: "write" },
      [JSON.stringify({ path, content, encoding: "base64" })],
      signal,
    );
  return images;
}

/** Links are followed, since people keep these files in a repository of dotfiles. What looks like a credential stays. */
function personalFiles(harness: Harness, { caller }: Context, { sessionDir, home }: TurnSetup) {
  const [entries, withheld]: [TarEntry[], string[]] = [[], []];
  let bytes = 0;
  const keys = Object.entries(caller).flatMap(([name, value = ""]) =>
    KEY_VARIABLE.test(name) && isDistinctive(value) ? value : [],
  );
  const holdsKey = (path: string, size: number): boolean => {
    const content = size <= MAX_SEARCHED_BYTES && readFileSync(path);
    return content && keys.some((key) => content.includes(key));
  };
  function add(path: string, name: string, above: string[]): void {
    const real = tryRead(() => realpathSync(path));
    if (!real || above.includes(real) || NOT_THE_USERS.test(basename(path))) return;
    const stats = statSync(real);
    if (stats.isDirectory())
      for (const child of namesIn(real, "")) add(join(path, child), `${name}/${child}`, [...above, real]);
    else if (!stats.isFile()) return;
    else if (
      isLogin(real) ||
      holdsKey(real, stats.size) ||
      credentialSign(dirname(real), { path: basename(real), stats }, [path, real])
    )
      withheld.push(path);
    else entries.push({ name, type: "file", file: real, size: stats.size, mode: stats.mode });
    bytes += stats.size;
    if (bytes > MAX_PERSONAL_BYTES || entries.length > MAX_PERSONAL_FILES)
      throw new TangleError("LIMIT_EXCEEDED", "--personal takes at most 20,000 files and 256 MiB", {
        cause: `${path} passes that`,
      });
  }
  for (const { folder, variable = "", into, names } of harness.personal ?? []) {
    const from = caller[variable] || join(caller.HOME ?? "", folder);
    const to = into === undefined ? folder : posix.join(posix.relative(home, sessionDir), into);
    for (const name of tryRead(() => namesIn(realpathSync(from), "")) ?? [])
      if (names.test(name)) add(join(from, name), `${to}/${name}`, []);
  }
  return { entries, withheld };
}

const isLogin = (path: string): boolean => /^\.?(credentials|auth|oauth_creds|token)\.json$/.test(basename(path));

export async function placePersonalFiles(
  context: Context,
  guest: Guest,
  harness: Harness,
  setup: TurnSetup,
  warn: (message: string) => void,
): Promise<void> {
  if (!harness.personal) return warn(`--personal brings nothing for ${harness.id}`);
  const { entries, withheld } = personalFiles(harness, context, setup);
  if (withheld.length > 0) warn(`--personal left out ${namePaths(withheld)}, for holding a credential`);
  if (entries.length > 0) await guest.feed({ op: "unpack", into: "home" }, packEntries(entries), context.signal);
}
