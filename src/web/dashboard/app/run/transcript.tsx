// A transcript that keeps to its end as it grows, with each tool call folded.
import type { ComponentChildren, VNode } from "preact";
import { memo } from "preact/compat";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { formatCount } from "../../../../base/format.ts";
import type { Line } from "../../../parts/transcript.ts";
import { printable } from "../../../text.ts";
import { Markdown } from "./markdown.tsx";

export const MAX_TOOL_CHARACTERS = 20_000;
const FIRST_LINES = 50;
const NEAR_END_PX = 60;

/** What is inside is built only once it is opened. */
export function Fold(props: {
  look: string;
  summary: ComponentChildren;
  children: () => ComponentChildren;
  isOpen?: boolean;
  id?: string;
}): VNode {
  const [isOpened, setOpened] = useState(false);
  return (
    <details class={props.look} open={props.isOpen} onToggle={() => setOpened(true)}>
      <summary>{props.summary}</summary>
      <div id={props.id}>{(isOpened || props.isOpen) && props.children()}</div>
    </details>
  );
}

const Entry = memo(({ line }: { line: Line }): VNode => {
  if (line.type === "note") return <p class={`note ${line.look ?? "dim"}`}>{printable(line.text)}</p>;
  if (line.type === "prompt") return <p class="said asked">{printable(line.text)}</p>;
  if (line.type === "reasoning")
    return (
      <Fold look="tool" summary={<span class="dim">Reasoning</span>}>
        {() => <Markdown text={printable(line.text)} />}
      </Fold>
    );
  if (line.type !== "tool") return <Markdown text={printable(line.text)} />;
  const { tool, subject, input, output, failed, isRunning } = line;
  const summary = (
    <>
      <span class="name">{tool}</span>
      <code>{printable((subject ?? input).slice(0, 200))}</code>
      {failed && <span class="failed">failed</span>}
      {isRunning && <span class="dim">…</span>}
    </>
  );
  return (
    <Fold look="tool" summary={summary}>
      {() => (
        <>
          <pre class="dim">{printable(input)}</pre>
          {output && <pre>{printable(output)}</pre>}
        </>
      )}
    </Fold>
  );
});

/** Only the latest lines are drawn at first. One that has been drawn stays, so nothing moves under a reader. */
export function Lines({ lines }: { lines: Line[] }): VNode {
  const [first, setFirst] = useState(Math.max(0, lines.length - FIRST_LINES));
  return (
    <>
      {first > 0 && (
        <button type="button" class="more" onClick={() => setFirst(Math.max(0, first - 10 * FIRST_LINES))}>
          Show earlier ({formatCount(first)})
        </button>
      )}
      {lines.slice(first).map((line, at) => (
        <Entry key={first + at} line={line} />
      ))}
    </>
  );
}

/** With `follows` it keeps to its end, unless the reader has scrolled away. */
export function Activity({ follows, children }: { follows?: boolean; children: ComponentChildren }): VNode {
  const [pane, isAtEnd] = [useRef<HTMLElement>(null), useRef(true)];
  useLayoutEffect(() => {
    if (follows && isAtEnd.current) pane.current?.scrollTo(0, pane.current.scrollHeight);
  });
  function onScroll({ currentTarget }: Event): void {
    const { scrollHeight, scrollTop, clientHeight } = currentTarget as HTMLElement;
    isAtEnd.current = scrollHeight - scrollTop - clientHeight < NEAR_END_PX;
  }
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and a keyboard has to reach it
    <section class="transcript" aria-label="Activity" tabIndex={0} ref={pane} onScroll={onScroll}>
      {children}
    </section>
  );
}
