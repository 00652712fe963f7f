// Recognising Tangle's folders without the database: by their exact names, and by the files in them.
import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { RESERVE_BYTES } from "../../base/full-disk.ts";
import { BASE_REF } from "../../workspace/git/repository.ts";
import { namesIn } from "../../workspace/tree/walk.ts";
import { RECORD_COPY } from "./record-copy.ts";

interface Kind {
  parent: string;
  name: RegExp;
  /** It holds at least one of these. */
  marks?: string[];
}

const SANDBOX_MARKS = [RECORD_COPY, "changes", "files", "filled", "whereabouts.json"];
const DRAFT = /^\.draft-\d+-[\da-f-]{36}$/;

const WORK: Kind[] = [
  { parent: "sandboxes", name: /^(sbx_[\da-f]{12}|bat_[\da-f]{12}-\d+-\d+)$/, marks: SANDBOX_MARKS },
  { parent: "runs", name: /^[a-z]{3}_[\da-f]{12,}$/, marks: ["events.jsonl"] },
  { parent: "saved", name: /^snap_[\da-f]{12}$/, marks: ["home.json.zst"] },
  { parent: "batches", name: /^bat_[\da-f]{12}$/, marks: ["events.jsonl"] },
  { parent: "graph-runs", name: /^run_[\da-f]{12}$/ },
];

const SHARED: Kind[] = [
  { parent: "layers", name: /^(history|source|files|git|dependencies)(-[\da-f]{20}){1,2}$/, marks: ["workspace"] },
  { parent: "snapshots", name: /^[\da-f]{20}\.git$/, marks: [BASE_REF] },
  { parent: "setups", name: /^[\da-f]{24}-run_[\da-f]{12}$/, marks: ["workspace", "home"] },
];

const HALF_MADE: Kind[] = [
  { parent: "layers", name: DRAFT },
  { parent: "snapshots", name: DRAFT },
  { parent: "setups", name: /^[\da-f]{24}-run_[\da-f]{12}\.partial$/ },
  { parent: "sandboxes", name: /^tmp_[\da-f]{12}$/, marks: SANDBOX_MARKS },
  { parent: "tmp", name: /^clone_[\da-f]{12}$/, marks: [".git"] },
  { parent: "tmp", name: /^\.tangle-[A-Za-z\d]{6}$/ },
];

function find(home: string, kinds: Kind[]): string[] {
  return kinds.flatMap(({ parent, name, marks }) =>
    namesIn(home, parent)
      .filter((one) => name.test(one))
      .map((one) => join(home, parent, one))
      .filter((folder) => marks?.some((mark) => existsSync(join(folder, mark))) ?? true),
  );
}

/** The folders of sandboxes and runs, with those where the first format kept batches and graphs' runs. */
export const workFolders = (home: string): string[] => find(home, WORK);

/** Layers, stores and set-up results. */
export const sharedFolders = (home: string): string[] => find(home, SHARED);

export const holdsWork = (home: string): boolean => find(home, [...WORK, ...SHARED]).length > 0;

/** What an engine of the first format left that is of no use: its reserve, and whatever a kill cut short. */
export function firstFormatLeftovers(home: string): string[] {
  const reserve = join(home, "reserve");
  const isReserve = statSync(reserve, { throwIfNoEntry: false })?.size === RESERVE_BYTES;
  return [...find(home, HALF_MADE), ...(isReserve ? [reserve] : [])];
}
