// Talking back: a follow-up with the comments on the diff, and the answer to a question, an approval or a gate.
import type { VNode } from "preact";
import type { GraphReport } from "../../../../api/graph/report.ts";
import type { HubApproval } from "../../../../api/hub.ts";
import type { RunDetails, RunResult } from "../../../../api/run.ts";
import { TangleError } from "../../../../base/errors.ts";
import { plural } from "../../../../base/format.ts";
import { errorBlock } from "../../../parts/blocks.ts";
import { printable } from "../../../text.ts";
import { runAddress } from "../address.ts";
import { api, isLocal, runCommand } from "../api.ts";
import type { Comment, Review } from "../diff/file.tsx";
import { revealed } from "../diff/patch.ts";
import { POLL_MS, useAction, useLoaded } from "../live.ts";
import { showStarted, startOnServer } from "../new-prompt.tsx";
import { Field, Problem, Shared, sendOnEnter, valuesOf } from "../parts.tsx";
import { useKept } from "../store.ts";
import { resume } from "./actions.tsx";

const MAX_QUOTED_CHARACTERS = 300;

export interface Conversation {
  run: RunDetails;
  result?: RunResult;
  sessionId?: string;
}

/** Resolves to the new run. One that follows a call for approval needs the Hub tools that this one had. */
async function followUp({ run, result, sessionId }: Conversation, text: string): Promise<{ runId?: string }> {
  const grants = run.error?.code === "APPROVAL_REQUIRED" ? run.prompt?.connections : undefined;
  if (!sessionId) throw new TangleError("INVALID_STATE", "This run has no conversation to go on with");
  if (!isLocal) {
    const spec = { text, continues: run.id, sandboxId: result?.sandboxId, connections: grants };
    return { runId: await startOnServer(spec, { project: run.project }) };
  }
  const connections = grants?.map(({ connectionId, capabilities }) => `${connectionId}:${capabilities.join(",")}`);
  return runCommand({ command: "follow-up", runId: run.id, result: result?.name, sessionId, text, connections });
}

function reviewText(comments: Comment[]): string {
  const each = comments.map(
    ({ path, place, code, text }) => `${revealed(path)}, ${place}:\n> ${code.slice(0, MAX_QUOTED_CHARACTERS)}\n${text}`,
  );
  return comments.length > 0 ? ["Address these comments on your changes.", ...each].join("\n\n") : "";
}

/** A conversation cannot branch, so a follow-up from an earlier turn's page goes on from the latest turn. */
function LaterTurn({ run: { id, project }, sessionId: session }: Conversation): VNode | null {
  const query = { project, kind: "prompt", session, order: "newest" } as const;
  const loaded = useLoaded(`${id} ${session}`, (signal) => api("GET /v1/runs", { query, signal }), {
    everyMs: 5 * POLL_MS,
  });
  const latest = loaded.data?.runs.find(({ resultCount }) => resultCount > 0);
  if (!latest || latest.id === id) return null;
  return (
    <p class="note odd">
      A follow-up goes on from this conversation's <a href={runAddress(latest.id)}>latest turn</a>, not from this one.
    </p>
  );
}

export function Composer({ conversation, review }: { conversation: Conversation; review: Review }): VNode {
  const { run } = conversation;
  const { comments, setComments } = review;
  const [draft, setDraft] = useKept(`draft ${run.id}`, "");
  const action = useAction();
  const isAsked = run.unanswered && run.error?.code === "AWAITING_QUESTION";
  const isRunning = run.status === "running";
  async function send(): Promise<void> {
    const started = await followUp(conversation, [draft.trim(), reviewText(comments)].filter(Boolean).join("\n\n"));
    setDraft("");
    setComments([]);
    showStarted(started);
  }
  return (
    <form
      class="composer"
      onSubmit={(event) => {
        event.preventDefault();
        if (!isRunning) action.run(send);
      }}
    >
      {!isRunning && <LaterTurn {...conversation} />}
      <Problem error={action.error} />
      <textarea
        rows={2}
        aria-label={isAsked ? "Your answer" : "Follow-up"}
        placeholder={isAsked ? "Answer the agent" : "Ask for more, or click a line's number to comment on it"}
        required={comments.length === 0}
        value={draft}
        onInput={({ currentTarget }) => setDraft(currentTarget.value)}
        onKeyDown={sendOnEnter}
      />
      <div class="buttons">
        {isRunning && <span class="dim">You can send this when the turn ends.</span>}
        {comments.length > 0 && (
          <button type="button" class="quiet" onClick={() => setComments([])}>
            Discard comments
          </button>
        )}
        <button
          type="submit"
          class={draft || comments.length > 0 ? "primary" : ""}
          disabled={isRunning}
          aria-busy={action.isBusy}
        >
          {comments.length > 0 ? `Send ${plural(comments.length, "comment")}` : "Send"}
        </button>
      </div>
    </form>
  );
}

function Approval({ conversation, approval }: { conversation: Conversation; approval: HubApproval }): VNode {
  const action = useAction();
  const params = { id: approval.id };
  async function approve(): Promise<void> {
    await api("POST /v1/hub/approvals/{id}/approve", { params });
    showStarted(await followUp(conversation, "Continue"));
  }
  return (
    <div class={conversation.run.unanswered || action.isBusy || action.error ? "ask" : "ask settled"}>
      <h2>The agent wants to call {approval.actionPath}</h2>
      <p>It is a {approval.risk} action, and was not run. An approval covers one call with exactly these arguments.</p>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: long arguments scroll */}
      <pre tabIndex={0}>{revealed(JSON.stringify(approval.arguments, null, 2), /\p{Bidi_Control}/gu)}</pre>
      <Problem error={action.error} />
      {conversation.run.unanswered && (
        <div class="buttons">
          <button type="button" onClick={() => action.run(() => api("POST /v1/hub/approvals/{id}/deny", { params }))}>
            Deny
          </button>
          <button
            type="button"
            class="primary"
            disabled={!conversation.sessionId}
            aria-busy={action.isBusy}
            onClick={() => action.run(approve)}
          >
            Approve and continue
          </button>
        </div>
      )}
    </div>
  );
}

function Gate({ runId, gate, question, choices }: GraphReport["waitingAt"][number] & { runId: string }): VNode {
  const action = useAction();
  function answer(choice: string, form: HTMLFormElement): void {
    action.run(() => resume(runId, { terms: { answers: [{ gate, choice, note: valuesOf(form).note }] } }));
  }
  return (
    <form class="ask" onSubmit={(event) => event.preventDefault()}>
      <h2>{question}</h2>
      <Field label={`A note for the step after ${gate}, if any`} name="note" />
      <Problem error={action.error} />
      <div class="buttons">
        {choices.map((choice) => (
          <button
            key={choice}
            type="button"
            aria-disabled={action.isBusy}
            onClick={({ currentTarget }) => answer(choice, currentTarget.form as HTMLFormElement)}
          >
            {choice}
          </button>
        ))}
      </div>
    </form>
  );
}

/** What the run wants of the user, or else why it stopped. */
export function Asks({
  conversation,
  gates = [],
}: {
  conversation: Conversation;
  gates?: GraphReport["waitingAt"];
}): VNode | null {
  const { id, kind, status, error, unanswered, waitingFor } = conversation.run;
  const approval = error?.details?.approval as HubApproval | undefined;
  if (gates.length > 0 && /^(running|waiting)$/.test(status))
    return (
      <>
        {gates.map((gate) => (
          <Gate key={gate.gate} runId={id} {...gate} />
        ))}
      </>
    );
  if (approval) return <Approval conversation={conversation} approval={approval} />;
  if (error?.code === "AWAITING_QUESTION") {
    return (
      <div class={unanswered ? "ask" : "ask settled"}>
        <h2>The agent asked</h2>
        <p class="said">{printable(error.cause ?? "")}</p>
      </div>
    );
  }
  if (waitingFor) return <p class="ask">Waiting for {waitingFor}.</p>;
  return error ? (
    <div class="problem">
      <Shared of={errorBlock(error)} />
      {error.code === "BUDGET_EXHAUSTED" && (
        <p>
          Resume keeps this run's budget.{" "}
          {kind === "prompt" && conversation.sessionId && (
            <>
              To set another, run <code>tangle agent prompt "Go on" --continue --session {conversation.sessionId}</code>{" "}
              with <code>--max-spend-usd</code> or <code>--max-tokens</code>.
            </>
          )}
        </p>
      )}
    </div>
  ) : null;
}
