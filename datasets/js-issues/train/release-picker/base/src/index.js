import { compareVersions } from "./compare.js";

export function latest(versions, { testers = false } = {}) {
  return versions
    .filter((version) => testers || !version.includes("-"))
    .sort(compareVersions)
    .at(-1);
}
