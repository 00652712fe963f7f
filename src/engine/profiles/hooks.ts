import { messageOf } from "../../base/errors.ts";
import { HOOK_EVENTS, HOOKS_TIMEOUT_MS, type ProfileHook } from "../../channel/hook-policy.ts";
import type { AgentProfile } from "../../formats/profile/schema.ts";
import { exportLines } from "../../harnesses/profile/mcp.ts";
import type { Fit } from "./fit.ts";
import { invalid } from "./resources.ts";
import { resolveValues, type SecretValues } from "./secrets.ts";

const DEFAULT_TIMEOUT_MS = 60_000;

const looseName = (event: string): string => event.toLowerCase().replace(/[_-]/g, "");

function checkedMatcher(matcher: string | undefined, field: string): string | undefined {
  if (!matcher || matcher === "*") return undefined;
  try {
    return new RegExp(matcher).source;
  } catch (error) {
    throw invalid(
      field,
      `has a bad matcher (${messageOf(error)})`,
      "Write a regular expression for tool names, such as bash|edit.",
    );
  }
}

/** The hooks for the hook runner, and the variables that hold their scripts. */
export function readHooks(
  profile: AgentProfile,
  secrets: SecretValues,
  fit: Fit,
): { hooks: ProfileHook[]; env: Record<string, string> } {
  const hooks: ProfileHook[] = [];
  const env: Record<string, string> = {};
  for (const [name, list] of Object.entries(profile.hooks ?? {})) {
    const field = `hooks.${name}`;
    const event = HOOK_EVENTS.find((known) => looseName(known) === looseName(name));
    if (!fit.keepIf(event && fit.support, field, list) || !event) continue;
    for (const { command, matcher, timeoutMs = DEFAULT_TIMEOUT_MS, blocking, env: own } of list) {
      if (command.includes("\0")) throw invalid(field, "has a NUL byte in its command", "Remove it.");
      if (blocking && event !== "PreToolUse") fit.ignored.add(`${field}.blocking`);
      if (timeoutMs > HOOKS_TIMEOUT_MS)
        fit.note(`The profile's ${field} is ended after ${HOOKS_TIMEOUT_MS / 1000} s, the most that a hook can have`);
      const variable = `TANGLE_HOOK_${hooks.length}`;
      env[variable] = [...exportLines(resolveValues(own, secrets)), command].join("\n");
      hooks.push({
        event,
        variable,
        matcher: checkedMatcher(matcher, field),
        timeoutMs,
        blocking,
      });
    }
  }
  return { hooks, env };
}
