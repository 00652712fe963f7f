// A cloned `tangle.toml` is somebody else's word, so what widens a sandbox waits for the user's.
import { existsSync, realpathSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { TangleError } from "../../base/errors.ts";
import { tangleHome } from "../../base/local-engine.ts";
import { writePrivateFile } from "../../base/private-file.ts";
import { shellQuote } from "../../base/shell.ts";
import type { ProjectFile, Setting } from "../../formats/project-file.ts";

const WIDENING = ["include", "allow-host", "runtime", "environment", "cpu", "memory", "disk"];
export const BUDGET_KEYS = ["max-tokens", "max-spend-usd"];

/** `own` are the user's defaults, whose budgets a project may lower unasked. */
export function needsTrust({ key, values }: Setting, own: Setting[]): boolean {
  if (key === "network") return values[0] !== "none";
  if (BUDGET_KEYS.includes(key)) return Number(values[0]) > Number(own.find((one) => one.key === key)?.values[0]);
  return WIDENING.includes(key) && values.length > 0;
}

/** Its folder counts, and not where a link leads: another project could link to a file that is trusted. */
const recordOf = ({ path }: ProjectFile): string =>
  join(tangleHome(), "trusted", Bun.SHA256.hash(realpathSync(dirname(path)), "hex"));
const fingerprintOf = ({ text }: ProjectFile): string => Bun.SHA256.hash(text, "hex");

export const trust = (file: ProjectFile): void => writePrivateFile(recordOf(file), fingerprintOf(file));
export const distrust = (file: ProjectFile): void => rmSync(recordOf(file), { force: true });

export async function requireTrust(file: ProjectFile, settings: Setting[]): Promise<void> {
  const record = recordOf(file);
  const wasTrusted = existsSync(record);
  if (settings.length === 0 || (wasTrusted && (await Bun.file(record).text()) === fingerprintOf(file))) return;
  const keys = settings.map(({ key }) => key);
  throw new TangleError(
    "FORBIDDEN",
    `${file.path} ${wasTrusted ? "has changed since you trusted it" : "is not trusted"}`,
    {
      cause: `${keys.join(", ")} can widen what a sandbox sees, reaches or uses`,
      nextStep: "Read the file, and trust it if you agree with it.",
      fix: `tangle trust ${shellQuote(dirname(file.path))}`,
      details: { keys },
    },
  );
}
