// The keys of a `tangle.toml` that wait for `tangle trust`.
import { dirname } from "node:path";
import { TangleError } from "../../base/errors.ts";
import { tangleHome } from "../../base/local-engine.ts";
import type { ProjectFile, Setting } from "../../formats/project-file.ts";
import { trustCommand, whyUntrusted } from "../../formats/trust.ts";

const WIDENING = ["include", "allow-host", "runtime", "environment", "cpu", "memory", "disk"];
export const BUDGET_KEYS = ["max-tokens", "max-spend-usd"];

/** `own` are the user's defaults, whose budgets a project may lower unasked. */
export function needsTrust({ key, values }: Setting, own: Setting[]): boolean {
  if (key === "personal") return values[0] !== "false";
  if (key === "network") return values[0] !== "none";
  // Even an empty list takes the place of the user's own limit.
  if (key === "allow-host" && own.some((one) => one.key === key || one.key === "network")) return true;
  if (BUDGET_KEYS.includes(key))
    return own.some((one) => one.key === key && !(Number(values[0]) <= Number(one.values[0])));
  return WIDENING.includes(key) && values.length > 0;
}

export function requireTrust(file: ProjectFile, settings: Setting[]): void {
  const why = settings.length > 0 && whyUntrusted(tangleHome(), file);
  if (!why) return;
  const keys = settings.map(({ key }) => key);
  throw new TangleError("FORBIDDEN", `${file.path} ${why}`, {
    cause: `${keys.join(", ")} can widen what a sandbox sees, reaches or uses`,
    nextStep: "Read the file, and trust it if you agree with it.",
    fix: trustCommand(dirname(file.path)),
    details: { keys },
  });
}
