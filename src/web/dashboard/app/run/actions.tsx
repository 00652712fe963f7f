// What the user can do to a run and its result.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { CommandReply } from "../../../../api/dashboard.ts";
import type { RunDetails, RunResult } from "../../../../api/run.ts";
import { plural } from "../../../../base/format.ts";
import { api, events, isLocal, runCommand } from "../api.ts";
import { revealed } from "../diff/patch.ts";
import { useAction } from "../live.ts";
import { Dialog, Field, isWebAddress, notice, Problem } from "../parts.tsx";
import type { Work } from "./work.tsx";

/** `input` is in the shape that the run's kind takes. */
export async function resume(id: string, input?: unknown): Promise<void> {
  const body = { input, detach: true, follow: false };
  for await (const { event } of events("POST /v1/runs/{id}/resume", { params: { id }, body }))
    if (event === "run") return;
}

/** A browser may block a tab that opens late, so the link is shown too. */
function openTab(what: string, url: string): void {
  notice.set({ lines: [`The ${what} is ready.`], link: { text: `Open the ${what}`, url } });
  if (isWebAddress(url)) open(url, "_blank", "noopener,noreferrer");
}

async function openTerminal(id: string): Promise<void> {
  openTab("terminal", (await api("POST /v1/sandboxes/{id}/runtime/terminals", { params: { id }, body: {} })).webUrl);
}

async function openPreview(id: string, command: string | undefined): Promise<void> {
  const { port } = await api("POST /v1/sandboxes/{id}/runtime/process/ensure-dev-server", {
    params: { id },
    body: { command },
  });
  const { previewLink } = await api("POST /v1/sandboxes/{id}/runtime/preview-links", {
    params: { id },
    body: { port },
  });
  openTab("preview", previewLink.url);
}

const tell = ({ notes, url }: CommandReply): void =>
  notice.set({ lines: notes, link: url ? { text: "Open the pull request", url } : undefined });

interface ActionsProps {
  run: RunDetails;
  result?: RunResult;
  work: Work;
  picked: string[];
  /** Files are ticked, but none of them is in this diff. */
  hasOnlyHiddenTicks: boolean;
  onUntick(): void;
}

type Opened = "apply" | "branch" | "pr" | "undo" | "preview";

function ActionDialog({
  opened,
  run,
  result,
  work,
  picked,
  onApplied,
  onClose,
}: ActionsProps & { opened: Opened; onApplied(): void; onClose(): void }): VNode {
  const changes = work.data;
  // A pull request is of the whole result, whatever part is on show.
  const isWhole = opened === "pr";
  const step = isWhole ? undefined : work.shownStep;
  // Naming the only result would tell `apply` and `pr` that it is finished.
  const subject = { runId: run.id, result: run.results.length > 1 ? result?.name : undefined };
  const paths = picked.length > 0 && !isWhole ? picked : undefined;
  const apply = (branch: string | undefined, force: boolean): Promise<unknown> =>
    runCommand({ command: "apply", ...subject, paths, step, branch, force })
      .then(tell)
      .then(() => branch || onApplied());
  const warnings = [
    result?.verdict === "failed" && !step && "This result did not pass its check.",
    (paths || step) && result?.verdict && "The check was of the whole result, and not of this part.",
    ...(result?.warnings ?? []),
    ...(changes?.notes ?? []),
  ];
  const cautions = warnings.map(
    (warning) =>
      warning && (
        <p key={warning} class="odd">
          {warning}
        </p>
      ),
  );
  const files = paths?.length === 1 ? revealed(paths[0] ?? "") : plural((paths ?? changes?.files ?? []).length, "file");
  const what = `${files}${subject.result ? ` of ${subject.result}` : ""}${step ? `, as of step ${step},` : ""}`;
  const folder = <code>{changes?.sourcePath ?? "the folder that the run began from"}</code>;
  if (opened === "apply") {
    return (
      <Dialog
        title="Apply to your files"
        verb="Apply"
        onClose={onClose}
        onSubmit={(_, force) => apply(undefined, force)}
      >
        <p>
          This brings {what} into {folder}. If that conflicts with your own edits, nothing is written. You can undo it.
        </p>
        {cautions}
      </Dialog>
    );
  }
  if (opened === "branch") {
    return (
      <Dialog
        title="Commit to a branch"
        verb="Commit"
        onClose={onClose}
        onSubmit={({ branch = " " }, force) => apply(branch, force)}
      >
        <p>
          This commits {what} to a branch in {folder}. Your working tree stays as it is.
        </p>
        <Field label="Branch" name="branch" required placeholder="fix/login" />
        {cautions}
      </Dialog>
    );
  }
  if (opened === "undo") {
    return (
      <Dialog
        title="Undo the last apply"
        verb="Undo"
        onClose={onClose}
        onSubmit={(_, force) => runCommand({ command: "undo", ...subject, force }).then(tell)}
      >
        <p>
          This takes back the last apply in {folder}, whichever run it came from. Edits that you made since are kept.
        </p>
      </Dialog>
    );
  }
  if (opened === "preview") {
    return (
      <Dialog
        title="Preview the app"
        verb="Start"
        onClose={onClose}
        onSubmit={({ command }) => openPreview(result?.sandboxId ?? "", command)}
      >
        <p>This starts the dev server in the run's sandbox, and opens the port that it listens on.</p>
        <Field label="Command" name="command" placeholder="The dev, start or serve script of package.json" />
      </Dialog>
    );
  }
  const publish = ({ title, branch, base, draft }: Partial<Record<string, string>>): Promise<void> =>
    runCommand({ command: "pr", ...subject, title, branch, base, draft: Boolean(draft) }).then(tell);
  return (
    <Dialog title="Open a pull request" verb="Push and open" onClose={onClose} onSubmit={publish}>
      <p>
        This pushes {(result?.onBranch ?? result)?.partId ? "the part that you applied" : "the whole result"} with your{" "}
        <code>git</code>, and opens or updates its pull request. Work that did not pass a check becomes a draft.
      </p>
      <Field label="Title" name="title" placeholder="From the task" />
      <div class="pair">
        <Field label="Branch" name="branch" placeholder="Named after the task" />
        <Field label="Base" name="base" placeholder="Where the work began" />
      </div>
      <label>
        <input type="checkbox" name="draft" /> Make it a draft
      </label>
      {cautions}
    </Dialog>
  );
}

export function Actions(props: ActionsProps): VNode {
  const { run, result, work, picked, hasOnlyHiddenTicks, onUntick } = props;
  const { id, status, unanswered, error } = run;
  // A dialog acts on what was on show when it opened, though the agent or Back may change the page behind it.
  const [dialog, setDialog] = useState<ActionsProps & { opened: Opened }>();
  const [hasApplied, setApplied] = useState(false);
  function onApplied(): void {
    setApplied(true);
    onUntick();
  }
  const action = useAction();
  const sandboxId = result?.sandboxDeleted ? undefined : result?.sandboxId;
  const hasFiles = isLocal && Boolean(work.data?.files.length);
  const canApply = hasFiles && !hasOnlyHiddenTicks;
  const canResume = !/^(running|completed)$/.test(status) && !unanswered && error?.code !== "GATE_ANSWER_REQUIRED";
  const opener = (opened: Opened, text: string, look?: string): VNode => (
    <button type="button" class={look} onClick={() => setDialog({ ...props, opened })}>
      {text}
    </button>
  );
  const doer = (text: string, act: () => Promise<unknown>): VNode => (
    <button type="button" aria-disabled={action.isBusy} onClick={() => action.run(act)}>
      {text}
    </button>
  );
  return (
    <>
      <div class="actions">
        {/^(running|waiting|interrupted)$/.test(status) &&
          doer("Cancel run", () => api("POST /v1/runs/{id}/cancel", { params: { id } }))}
        {canResume && doer("Resume", () => resume(id))}
        {sandboxId && doer("Terminal", () => openTerminal(sandboxId))}
        {sandboxId && isLocal && opener("preview", "Preview")}
        {isLocal && (hasApplied || result?.applied || result?.partId || work.data?.applied) && opener("undo", "Undo")}
        {canApply && opener("branch", "Branch")}
        {hasFiles && opener("pr", "Pull request")}
        {hasOnlyHiddenTicks && (
          <button type="button" onClick={onUntick}>
            Untick files that are not in this step
          </button>
        )}
        {canApply && opener("apply", picked.length > 0 ? `Apply ${plural(picked.length, "file")}` : "Apply", "primary")}
      </div>
      <Problem error={action.error} />
      {dialog && <ActionDialog {...dialog} onApplied={onApplied} onClose={() => setDialog(undefined)} />}
    </>
  );
}
