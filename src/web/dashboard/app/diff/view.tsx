// A whole diff, file by file.
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Changes } from "../../../../api/changes.ts";
import { plural } from "../../../../base/format.ts";
import { changed, useQueryParts } from "../address.ts";
import { useLoaded } from "../live.ts";
import { Choices, Empty, Size, Waiting } from "../parts.tsx";
import { createStore } from "../store.ts";
import { FileDiff, type Review } from "./file.tsx";
import { readPatch, revealed } from "./patch.ts";

const FIRST_FILES = 30;
const MORE_FILES = 250;
const MORE_FILES_MS = 100;

const room = matchMedia("(width >= 700px)");
const hasRoom = createStore(room.matches);
room.addEventListener("change", () => hasRoom.set(room.matches));

interface DiffProps {
  changes: Changes;
  /** Other changes to set these against, in place of the source. */
  from?: string;
  /** Adds a list of the files, and the choice of side by side. */
  isWide?: boolean;
  review?: Review;
  picked?: string[];
  onPick?(path: string): void;
  /** More for its toolbar. */
  children?: ComponentChildren;
}

export function DiffView({ changes, from, isWide, review, picked, onPick, children }: DiffProps): VNode {
  const { id, base, result, origin } = changes;
  const patch = useLoaded(`${base} ${result} ${from}`, (signal) => readPatch(id, origin?.prefix ?? "", from, signal));
  const canSplit = hasRoom.use() && Boolean(isWide);
  const isSplit = useQueryParts().view === "split" && canSplit;
  const list = useRef<HTMLDivElement>(null);
  // The first screen does not wait for the rest of a long list.
  const [listed, setListed] = useState(FIRST_FILES);
  const count = patch.data?.files.length ?? 0;
  useEffect(() => {
    if (listed >= count) return;
    const timer = setTimeout(() => setListed(listed + MORE_FILES), MORE_FILES_MS);
    return () => clearTimeout(timer);
  }, [listed, count]);
  if (!patch.data) return <Waiting on={patch} what="the diff" />;
  const { files, isCut } = patch.data;
  if (files.length === 0 && !isCut) return <Empty title={from ? "Their files are the same" : "No files changed"} />;
  const sum = (side: "additions" | "deletions"): number => files.reduce((total, file) => total + file[side], 0);
  const jumpTo = (place: number): void => {
    const path = list.current?.querySelector<HTMLElement>(`[data-file="${place}"] .path`);
    path?.closest(".file")?.scrollIntoView();
    path?.focus({ preventScroll: true });
  };
  // A name that is not UTF-8 cannot be given to `apply`.
  const canPick = (path: string): boolean => !path.includes("\ufffd") || changes.files.some((one) => one.path === path);
  // A file that became a link is in a patch twice.
  const keyed = files.slice(0, listed).map((file, place) => ({ file, place, key: `${file.path}\0${file.facts}` }));
  return (
    <>
      <div class="toolbar">
        <span>
          <b>{plural(files.length, "file")}</b>{" "}
          <Size of={{ additions: sum("additions"), deletions: sum("deletions") }} />
        </span>
        {children}
        {canSplit && (
          <Choices
            label="Layout"
            look="segments"
            links={[
              ["Unified", changed({ view: undefined }), !isSplit],
              ["Side by side", changed({ view: "split" }), isSplit],
            ]}
          />
        )}
      </div>
      {isCut && (
        <p class="odd">
          This diff is too large to show whole. <code>tangle diff</code> has the rest.
        </p>
      )}
      <div class={isWide ? "files indexed" : "files"}>
        {isWide && (
          <nav class="index" aria-label="Files">
            {keyed.map(({ file, place, key }) => (
              <button key={key} type="button" class="quiet" onClick={() => jumpTo(place)}>
                {revealed(file.path)}
              </button>
            ))}
          </nav>
        )}
        <div ref={list}>
          {keyed.map(({ file, place, key }) => (
            <FileDiff
              key={key}
              {...{ file, place, isSplit, review }}
              onPick={canPick(file.path) ? onPick : undefined}
              isPicked={picked?.includes(file.path)}
            />
          ))}
        </div>
      </div>
    </>
  );
}
