// Starting a prompt: through `agent prompt` on the user's machine, and straight on the API on a server.
import type { VNode } from "preact";
import type { PromptSpecInput } from "../../../api/prompt.ts";
import type { StartRunInput } from "../../../api/run.ts";
import { TangleError } from "../../../base/errors.ts";
import { HARNESS_IDS, type HarnessId } from "../../../base/names.ts";
import { navigate, runAddress, useQueryParts } from "./address.ts";
import { events, isLocal, runCommand, shellFolder } from "./api.ts";
import { useLoaded } from "./live.ts";
import { Dialog, Field, notice, sendOnEnter } from "./parts.tsx";

/** Resolves to the new run's id. */
export async function startOnServer(
  spec: PromptSpecInput,
  more: Pick<StartRunInput, "sandbox" | "project">,
): Promise<string> {
  const body = { kind: "prompt", spec: { ...spec, reportChanges: true }, ...more, detach: true, follow: false };
  for await (const { event, data } of events("POST /v1/runs", { body })) if (event === "run") return data.id;
  throw new TangleError("STREAM_INTERRUPTED", "The connection was lost before the run began", {
    nextStep: "Look for it in the list before you send it again.",
  });
}

/** Goes to a run that a command has started, keeping the command's warnings in sight. */
export function showStarted({ runId = "", notes = [] }: { runId?: string; notes?: string[] }): void {
  const lines = notes.filter((line) => line.startsWith("!"));
  notice.set(lines.length > 0 ? { lines } : undefined);
  navigate(runAddress(runId));
}

async function start({ text = "", source, harness, model, verify }: Partial<Record<string, string>>): Promise<void> {
  if (isLocal)
    return showStarted(await runCommand({ command: "prompt", text, folder: source ?? ".", harness, model, verify }));
  const [, provider, name] = /^(?:([^/]+)\/)?(.+)$/.exec(model ?? "") ?? [];
  const backend = { type: harness as HarnessId | undefined, model: name ? { provider, model: name } : undefined };
  const sandbox = { backend, git: source ? { url: source } : undefined };
  const project = source
    ?.replace(/(\.git)?\/*$/, "")
    .split(/[/:]/)
    .at(-1);
  showStarted({
    runId: await startOnServer(
      { text, backend, verify: verify ? { command: verify } : undefined },
      { sandbox, project },
    ),
  });
}

export function NewPrompt({ onClose }: { onClose(): void }): VNode {
  const { project } = useQueryParts();
  const shell = useLoaded("folder", async () => (isLocal ? shellFolder() : undefined)).data;
  return (
    <Dialog title="New prompt" verb="Start" onClose={onClose} onSubmit={start}>
      <label class="field">
        Task
        <textarea name="text" rows={5} required placeholder="What should the agent do?" onKeyDown={sendOnEnter} />
      </label>
      {isLocal ? (
        <Field
          label="Folder"
          name="source"
          defaultValue={project?.startsWith("/") ? project : undefined}
          placeholder={shell?.folder}
        />
      ) : (
        <Field label="Git repository" name="source" placeholder="https://… Unset: an empty workspace" />
      )}
      <div class="pair">
        <Field label="Agent" name="harness" list="agents" placeholder="Default" />
        <Field label="Model" name="model" placeholder="Default" />
      </div>
      <datalist id="agents">
        {HARNESS_IDS.map((id) => (
          <option key={id} value={id} />
        ))}
      </datalist>
      <Field label="Check" name="verify" placeholder="Such as npm test" />
      {isLocal && (
        <p class="dim">
          The agent works on a copy. What you leave empty comes from <code>tangle.toml</code>.
        </p>
      )}
    </Dialog>
  );
}
