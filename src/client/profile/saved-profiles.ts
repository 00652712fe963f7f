// Numbered revisions of profiles, kept in the Tangle home. A revision never changes.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { tangleHome } from "../../base/local-engine.ts";
import { createPrivateFile } from "../../base/private-file.ts";
import type { AgentProfile } from "../../formats/profile/schema.ts";

const pathOf = (profileId: string, revision: number): string =>
  join(tangleHome(), "saved-profiles", profileId, `${revision}.json`);

function latestRevision(profileId: string): number {
  let revision = 0;
  while (existsSync(pathOf(profileId, revision + 1))) revision++;
  return revision;
}

/** The file of that revision, or of the latest, if there is one. */
export function savedProfilePath(profileId: string, revision: number = latestRevision(profileId)): string | undefined {
  return existsSync(pathOf(profileId, revision)) ? pathOf(profileId, revision) : undefined;
}

/** Returns its revision, which is the latest one's if nothing has changed. */
export async function saveProfile(profileId: string, profile: AgentProfile): Promise<number> {
  const text = `${JSON.stringify(profile, null, 2)}\n`;
  const latest = latestRevision(profileId);
  if (latest > 0 && (await Bun.file(pathOf(profileId, latest)).text()) === text) return latest;
  return createPrivateFile(pathOf(profileId, latest + 1), text) ? latest + 1 : saveProfile(profileId, profile);
}
