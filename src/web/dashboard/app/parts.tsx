// The small pieces that every view is made of.
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useId, useLayoutEffect, useRef } from "preact/hooks";
import type { DiffSize, Run } from "../../../api/run.ts";
import type { TangleError } from "../../../base/errors.ts";
import { formatCount } from "../../../base/format.ts";
import { errorBlock } from "../../parts/blocks.ts";
import type { Markup } from "../../text.ts";
import { type Loaded, useAction } from "./live.ts";
import { createStore } from "./store.ts";

type Parent<Props = object> = Props & { children?: ComponentChildren };

/** A part that the offline pages have too. `scrolls` names one that may be wider than the screen. */
export function Shared({ of, scrolls }: { of: Markup; scrolls?: string }): VNode {
  const scrolling = scrolls && { class: "scrolls", role: "group" as const, tabIndex: 0, "aria-label": scrolls };
  return <div {...scrolling} dangerouslySetInnerHTML={{ __html: of.text }} />;
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · tangle`;
  }, [title]);
}

export const Problem = ({ error }: { error?: TangleError }): VNode | null =>
  error ? (
    <div class="problem" role="alert">
      <Shared of={errorBlock(error.toWire())} />
    </div>
  ) : null;

export const Empty = ({ title, children }: Parent<{ title: string }>): VNode => (
  <div class="empty">
    <p class="name">{title}</p>
    {children}
  </div>
);

export const Pane = ({ label, children }: Parent<{ label: string }>): VNode => (
  // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and a keyboard has to reach it
  <section class="pane" aria-label={label} tabIndex={0}>
    {children}
  </section>
);

/** What stands in for data that has not come. */
export const Waiting = ({ on, what }: { on: Loaded<unknown>; what: string }): VNode =>
  on.error ? <Problem error={on.error} /> : <p class="loading">Loading {what}…</p>;

const Badge = ({ look, children }: Parent<{ look: string }>): VNode => <span class={`badge ${look}`}>{children}</span>;

const LOOKS: Record<string, string> = {
  ...{ running: "busy", waiting: "odd", interrupted: "odd", conflict: "odd", awaiting_question: "odd" },
  ...{ completed: "passed", finished: "passed", merged: "passed", passed: "passed", failed: "failed" },
};

export const Status = ({ of }: { of: string }): VNode => (
  <Badge look={LOOKS[of] ?? "dim"}>{of.replace("_", " ")}</Badge>
);

export const needsUser = ({ status, unanswered }: Run): boolean =>
  Boolean(unanswered) || status === "waiting" || status === "interrupted";

export function RunStatus({ run }: { run: Run }): VNode {
  if (!run.unanswered) return <Status of={run.status} />;
  return <Badge look="odd">{run.error?.code === "AWAITING_QUESTION" ? "question" : "approval"}</Badge>;
}

export const Verdict = ({ of }: { of?: string | null }): VNode | null =>
  of ? <span class={of}>{of === "passed" ? "✓ check passed" : "✗ check failed"}</span> : null;

export const Size = ({ of }: { of: Pick<DiffSize, "additions" | "deletions"> }): VNode => (
  <span class="size">
    <span class="added">+{formatCount(of.additions)}</span> <span class="removed">−{formatCount(of.deletions)}</span>
  </span>
);

/** A folder's last name, or a server's label without its id. */
export const projectName = (project: string): string =>
  project
    .split("/")
    .at(-1)
    ?.replace(/#[\da-f]{8}$/, "") || project;

const AGES = [
  ["d", 86_400],
  ["h", 3600],
  ["m", 60],
] as const;

export function Age({ of }: { of: string }): VNode {
  const seconds = (Date.now() - Date.parse(of)) / 1000;
  const unit = AGES.find(([, length]) => seconds >= length);
  return (
    <time dateTime={of} title={String(new Date(of))}>
      {unit ? `${Math.floor(seconds / unit[1])}${unit[0]} ago` : "just now"}
    </time>
  );
}

/** Links, of which one is the present view. */
export function Choices(props: {
  label: string;
  look: string;
  links: [text: string, href: string, isCurrent: boolean][];
}): VNode {
  return (
    <nav class={props.look} aria-label={props.label}>
      {props.links.map(([text, href, isCurrent]) => (
        <a key={text} href={href} aria-current={isCurrent ? "page" : undefined}>
          {text}
        </a>
      ))}
    </nav>
  );
}

export function Field({ label, ...input }: { label: string; name: string } & Record<string, unknown>): VNode {
  return (
    <label class="field">
      {label}
      <input autocomplete="off" spellcheck={false} {...input} />
    </label>
  );
}

/** A form's filled fields. */
export function valuesOf(form: HTMLFormElement): Partial<Record<string, string>> {
  const entries = [...new FormData(form)].map(([name, value]) => [name, String(value).trim()]);
  return Object.fromEntries(entries.filter(([, value]) => value));
}

/** In a text area, Enter is a new line. With Ctrl or ⌘ it sends the form. */
export function sendOnEnter(event: KeyboardEvent): void {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey))
    (event.target as HTMLTextAreaElement).form?.requestSubmit();
}

interface DialogProps {
  title: string;
  verb: string;
  onClose(): void;
  /** `force` is true when the user has read a refusal that `--force` lifts, and has chosen to go on. */
  onSubmit(values: Partial<Record<string, string>>, force: boolean): Promise<unknown>;
}

export function Dialog({ title, verb, onClose, onSubmit, children }: Parent<DialogProps>): VNode {
  const [dialog, id, action] = [useRef<HTMLDialogElement>(null), useId(), useAction()];
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const close = (): void => dialog.current?.close();
  const send = (form: HTMLFormElement, force: boolean): Promise<void> =>
    action.run(() => onSubmit(valuesOf(form), force).then(close));
  const { nextStep = "", fix = "" } = action.error?.advice ?? {};
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={onClose}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          send(event.currentTarget, false);
        }}
      >
        <h2 id={id}>{title}</h2>
        {children}
        <Problem error={action.error} />
        <div class="buttons">
          <button type="button" onClick={close}>
            Close
          </button>
          {`${nextStep} ${fix}`.includes("--force") && (
            <button
              type="button"
              class="danger"
              onClick={({ currentTarget }) => send(currentTarget.form as HTMLFormElement, true)}
            >
              {verb} with --force
            </button>
          )}
          <button type="submit" class="primary" aria-busy={action.isBusy}>
            {verb}
          </button>
        </div>
      </form>
    </dialog>
  );
}

interface Notice {
  lines: string[];
  link?: { text: string; url: string };
}

/** What the last action came to. It stays until it is dismissed, as it may hold a warning. */
export const notice = createStore<Notice | undefined>(undefined);

export const isWebAddress = (url: string): boolean => /^https?:\/\//i.test(url);

export function Notices(): VNode {
  const shown = notice.use();
  return (
    <div role="status">
      {shown && (
        <div class="notice">
          <div>
            {shown.lines.map((line) => (
              <p key={line}>{line}</p>
            ))}
            {shown.link && isWebAddress(shown.link.url) && (
              <a href={shown.link.url} target="_blank" rel="noopener noreferrer">
                {shown.link.text}
              </a>
            )}
          </div>
          <button type="button" class="quiet" aria-label="Dismiss" onClick={() => notice.set(undefined)}>
            ✕
          </button>
        </div>
      )}
    </div>
  );
}
