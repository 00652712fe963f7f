// One file of a diff, with the comments on its lines.
import type { VNode } from "preact";
import { memo } from "preact/compat";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { type ChangeData, Decoration, Diff, type GutterOptions, getChangeKey, Hunk, parseDiff } from "react-diff-view";
import { plural } from "../../../../base/format.ts";
import { Size, sendOnEnter, valuesOf } from "../parts.tsx";
import { tokensOf } from "./highlight.tsx";
import { type PatchedFile, revealed } from "./patch.ts";

const MAX_LINES_UNASKED = 1500;
const LINE_PX = 20;
const FILES_AT_ONCE = 1;
/** The viewer's parser is given this in place of a header with the agent's names in it. */
const HEADER = "diff --git a/f b/f\nindex 1..2 100644\n--- a/f\n+++ b/f";
const UNSEEN_IN_CODE = /(?![\t\n]|\r\n|\r$)[\p{Cc}\p{Bidi_Control}]/gu;

export interface Comment {
  path: string;
  /** The viewer's key for the line. */
  key: string;
  /** Such as "line 4" or "removed line 7". */
  place: string;
  code: string;
  text: string;
}

export interface Review {
  comments: Comment[];
  setComments(comments: Comment[]): void;
}

function placeOf(change: ChangeData): string {
  if (change.type === "normal") return `line ${change.newLineNumber}`;
  return `${change.type === "delete" ? "removed " : ""}line ${change.lineNumber}`;
}

interface EditorProps {
  place: string;
  /** The comment as it was saved. */
  text?: string;
  /** What has been typed. It is kept outside, as a change of layout makes the editor afresh. */
  draft: { current?: string };
  onDone(text?: string): void;
}

function Editor({ place, text, draft, onDone }: EditorProps): VNode {
  const area = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => area.current?.focus(), []);
  return (
    <form
      class="comment"
      onSubmit={(event) => {
        event.preventDefault();
        onDone(valuesOf(event.currentTarget).text);
      }}
    >
      <textarea
        ref={area}
        name="text"
        rows={2}
        aria-label={`Your comment on ${place}`}
        placeholder="What should change here?"
        defaultValue={draft.current ?? text}
        onInput={({ currentTarget }) => {
          draft.current = currentTarget.value;
        }}
        onKeyDown={(event) => (event.key === "Escape" ? onDone(text) : sendOnEnter(event))}
      />
      <div class="buttons">
        <button type="button" onClick={() => onDone(text)}>
          Cancel
        </button>
        <button type="submit" class="primary">
          Add comment
        </button>
      </div>
    </form>
  );
}

function Hunks({ file, isSplit, review }: Pick<FileProps, "file" | "isSplit" | "review">): VNode {
  const { path } = file;
  const [editing, setEditing] = useState<string>();
  const draft = useMemo(() => ({}), [editing]);
  const opener = useRef<HTMLElement | null>(null);
  const { hunks, tokens } = useMemo(() => {
    const hunks =
      parseDiff(HEADER + revealed(file.hunks, UNSEEN_IN_CODE), isSplit ? { nearbySequences: "zip" } : {})[0]?.hunks ??
      [];
    return { hunks, tokens: tokensOf(hunks, path, file.hunks) };
  }, [file, isSplit]);

  const widgets: Record<string, VNode> = {};
  const own = new Map(
    review?.comments.filter((comment) => comment.path === path).map((comment) => [comment.key, comment]),
  );
  for (const change of editing || own.size > 0 ? hunks.flatMap(({ changes }) => changes) : []) {
    const [key, place, code] = [getChangeKey(change), placeOf(change), change.content];
    const comment = own.get(key)?.code === code ? own.get(key) : undefined;
    function save(text?: string): void {
      const others = review?.comments.filter((other) => other !== comment) ?? [];
      review?.setComments(text ? [...others, { path, key, place, code, text }] : others);
      setEditing(undefined);
      opener.current?.focus();
    }
    if (key === editing) widgets[key] = <Editor place={place} text={comment?.text} draft={draft} onDone={save} />;
    else if (comment) {
      widgets[key] = (
        <div class="comment saved">
          <p class="said">{comment.text}</p>
          <button type="button" class="quiet" onClick={() => setEditing(key)}>
            Edit
          </button>
          <button type="button" class="quiet" onClick={() => save()}>
            Remove
          </button>
        </div>
      );
    }
  }

  function renderGutter({ change, side, renderDefault }: GutterOptions) {
    if (!review || (side === "old") !== (change.type === "delete")) return renderDefault();
    function edit({ currentTarget }: Event): void {
      opener.current = currentTarget as HTMLElement;
      setEditing(getChangeKey(change));
    }
    return (
      <button type="button" aria-label={`Comment on ${placeOf(change)}`} onClick={edit}>
        {renderDefault()}
      </button>
    );
  }
  const hasOneSide = file.facts.includes("new") || file.facts.includes("deleted");
  return (
    <Diff
      viewType={isSplit && !hasOneSide ? "split" : "unified"}
      diffType="modify"
      {...{ hunks, tokens, widgets, renderGutter }}
    >
      {(shown) =>
        shown.flatMap((hunk) => [
          <Decoration key={`@${hunk.content}`}>{hunk.content}</Decoration>,
          <Hunk key={hunk.content} hunk={hunk} />,
        ])
      }
    </Diff>
  );
}

interface FileProps {
  file: PatchedFile;
  place: number;
  isSplit: boolean;
  review?: Review;
  isPicked?: boolean;
  /** Unset where files cannot be applied. */
  onPick?(path: string): void;
}

/** Its lines are drawn when it nears the screen, so the size of a diff costs little. */
export const FileDiff = memo(({ file, place, isSplit, review, isPicked, onPick }: FileProps): VNode => {
  const { path, oldPath, facts, hunks } = file;
  const lines = useMemo(() => hunks.split("\n").length - 1, [hunks]);
  const isLarge = lines > MAX_LINES_UNASKED || hunks.length > 200 * MAX_LINES_UNASKED;
  const [isNear, setNear] = useState(place < FILES_AT_ONCE);
  const [wish, setWish] = useState<boolean>();
  const isOpen = wish ?? !isLarge;
  const box = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (isNear || !box.current) return;
    const observer = new IntersectionObserver((seen) => seen.some((one) => one.isIntersecting) && setNear(true), {
      rootMargin: "800px",
    });
    observer.observe(box.current);
    return () => observer.disconnect();
  }, [isNear]);
  const name = revealed(oldPath ? `${oldPath} → ${path}` : path);
  return (
    <div class="file card" ref={box} data-file={place}>
      <div class="file-head">
        {onPick && (
          <input
            type="checkbox"
            aria-label={`Pick ${revealed(path)}`}
            checked={isPicked}
            onChange={() => onPick(path)}
          />
        )}
        <button type="button" class="path" aria-expanded={isOpen} onClick={() => setWish(!isOpen)}>
          {name}
        </button>
        <span class="dim">{[...facts, isLarge && plural(lines, "line")].filter(Boolean).join(" · ")}</span>
        <Size of={file} />
      </div>
      {isOpen &&
        hunks &&
        (isNear ? (
          <Hunks file={file} isSplit={isSplit} review={review} />
        ) : (
          <div style={{ height: `${lines * LINE_PX}px` }} />
        ))}
    </div>
  );
});
