import { TangleError } from "../../base/errors.ts";
import { LIMITS } from "../../base/names.ts";
import { parseProfile } from "../../formats/profile/check.ts";
import type { AgentProfile } from "../../formats/profile/schema.ts";
import { readUserText, resolveUserPath } from "../../formats/user-file.ts";
import { download } from "./download.ts";
import { textOf } from "./file-source.ts";
import { githubSource, isGithub, parseGithub } from "./github.ts";

/** Reads and checks the profile at a path, an https URL or a `github:` source. Its refs stay as written. */
export async function loadProfile(source: string, signal: AbortSignal): Promise<AgentProfile> {
  if (isGithub(source)) return parseProfile(await textOf(githubSource(parseGithub(source), signal)), source);
  if (!/^[a-z]+:\/\//i.test(source)) {
    return parseProfile(await readUserText(resolveUserPath(source), LIMITS.profileBytes), source);
  }
  const url = URL.parse(source);
  if (url?.protocol !== "https:") {
    throw new TangleError("USAGE", "A profile's URL must be a valid https one", {
      nextStep: "Use https, or download the file and give its path.",
    });
  }
  // The rest of a URL may hold a login or a signature.
  const name = url.origin + url.pathname;
  return parseProfile(await download(url, { name, signal }), name);
}
