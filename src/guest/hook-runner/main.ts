import { BLOCKED, HOOKS_TIMEOUT_MS, type Policy, type ProfileHook } from "../../channel/hook-policy.ts";
import { findDeny, namesOfCall } from "./rules.ts";

/** What claude-code, codex and kimi-code give a hook. Our plugins for the others send the same. */
interface Step {
  hook_event_name: string;
  tool_name?: string;
  tool_input?: Record<string, unknown>;
}

/** How long a hook's output may stay open after it has exited, held by something that it left running. */
const OUTPUT_GRACE_MS = 200;
const DENIES_IN_JSON = /"permissionDecision"\s*:\s*"deny"|"decision"\s*:\s*"block"/;

function applies({ event, matcher }: ProfileHook, step: Step, policy: Policy): boolean {
  if (event !== step.hook_event_name) return false;
  if (!matcher || step.tool_name === undefined) return true;
  const pattern = new RegExp(`^(?:${matcher})$`, "i");
  return [step.tool_name, ...namesOfCall(policy, step.tool_name)].some((name) => pattern.test(name));
}

/** Returns the hook's objection, if it has one. */
async function runHook(
  { variable, timeoutMs, blocking }: ProfileHook,
  input: string,
  cwd: string,
): Promise<string | undefined> {
  const script = process.env[variable] ?? `echo 'its script is missing' >&2; exit 1`;
  const child = Bun.spawn([Bun.which("bash") ?? "/bin/sh", "-c", script], {
    cwd,
    stdio: [Buffer.from(input), "pipe", "pipe"],
    detached: true,
  });
  const reading = [child.stdout.text(), child.stderr.text()];
  const timer = setTimeout(
    () => process.kill(-child.pid, "SIGKILL"),
    Math.min(timeoutMs, HOOKS_TIMEOUT_MS - performance.now()),
  );
  const exitCode = await child.exited;
  clearTimeout(timer);
  const [stdout = "", stderr = ""] = await Promise.all(
    reading.map((text) => Promise.race([text, Bun.sleep(OUTPUT_GRACE_MS).then(() => "")])),
  );
  if (blocking === false) return undefined;
  if (DENIES_IN_JSON.test(stdout)) return stdout;
  if (exitCode !== BLOCKED && !(blocking && exitCode !== 0)) return undefined;
  return stderr.trim() || (child.signalCode ? "it did not finish" : `it exited with code ${exitCode}`);
}

async function objectionTo(input: string, policy: Policy): Promise<string | undefined> {
  const step: Step = JSON.parse(input);
  const canBlock = step.hook_event_name === "PreToolUse";
  const deny = canBlock && findDeny(policy, step.tool_name ?? "", step.tool_input ?? {});
  if (deny) return `Denied by the profile: ${deny.tool}${deny.pattern === "*" ? "" : ` (${deny.pattern})`}`;
  for (const hook of policy.hooks.filter((hook) => applies(hook, step, policy))) {
    const objection = await runHook(hook, input, policy.workspace);
    if (objection && canBlock) return `Blocked by a hook of the profile: ${objection}`;
  }
}

/** Judges the step on stdin. */
export async function runHooks([policyFile = ""]: string[]): Promise<never> {
  const objection = await objectionTo(await Bun.stdin.text(), await Bun.file(policyFile).json());
  if (objection) await Bun.write(Bun.stderr, `${objection}\n`);
  process.exit(objection ? BLOCKED : 0);
}
