// What is kept of each apply, in the Tangle home: enough to finish it after a kill, and to undo it.

import * as fs from "node:fs";
import { basename, join } from "node:path";
import * as v from "valibot";
import { writePrivateFile } from "../../base/private-file.ts";
import { tryRead } from "../../base/try-read.ts";
import { removeTree } from "../tree/remove.ts";
import { namesIn } from "../tree/walk.ts";
import type { State } from "./merge.ts";
import type { Swap } from "./staging-folder.ts";

const KEPT_DAYS = 30;
const KEPT_FOR_A_FOLDER = 20;

const Summary = v.object({
  target: v.string(),
  startedAt: v.number(),
  /** A `void` apply has changed none of the user's files, so its journal can be removed. */
  state: v.picklist(["void", "applying", "applied", "undoing", "undone"]),
  /** The server that has the changes. Absent for the local engine. */
  baseUrl: v.optional(v.string()),
  changes: v.object({
    id: v.string(),
    workId: v.string(),
    base: v.string(),
    result: v.string(),
    applied: v.optional(v.string()),
  }),
});
export type Summary = v.InferOutput<typeof Summary>;

export interface FileEdit {
  path: string;
  before: State;
  after: State;
  /** Whether the user's file has this edit now. */
  isApplied: boolean;
}

export interface FileEdits {
  files: FileEdit[];
  /** The folders that the apply made, and which undoing it therefore removes. */
  newFolders: string[];
  /** The modes of the folders that it may have removed, which undoing it makes again. */
  folderModes: Record<string, number>;
}

/** A swap makes or takes back an edit, or else restores the save that an earlier swap displaced. */
export type Step = Swap & ({ applies: boolean } | { restores: string });

export class Journal {
  constructor(
    readonly folder: string,
    readonly summary: Summary,
  ) {}

  static begin(home: string, summary: Omit<Summary, "state">): Journal {
    const journal = new Journal(join(home, "applies", crypto.randomUUID()), { ...summary, state: "void" });
    journal.setState("void");
    return journal;
  }

  /** Oldest first. Whatever else is in the folder is not ours. */
  static all(home: string): Journal[] {
    const journals = namesIn(home, "applies").flatMap((name) => {
      const folder = join(home, "applies", name);
      const summary = tryRead(() => v.parse(Summary, JSON.parse(fs.readFileSync(join(folder, "apply.json"), "utf8"))));
      return summary ? new Journal(folder, summary) : [];
    });
    return journals.sort((a, b) => a.summary.startedAt - b.summary.startedAt);
  }

  get stageFolder(): string {
    return join(this.summary.target, `.tangle-apply-${basename(this.folder).slice(0, 8)}`);
  }

  get isInterrupted(): boolean {
    return ["applying", "undoing"].includes(this.summary.state);
  }

  setState(state: Summary["state"]): void {
    writePrivateFile(join(this.folder, "apply.json"), JSON.stringify({ ...this.summary, state }));
    this.summary.state = state;
  }

  readEdits(): FileEdits {
    return JSON.parse(fs.readFileSync(join(this.folder, "edits.json"), "utf8"));
  }

  /** Saves the edits and clears the logged steps, so the edits must already reflect every step. */
  saveEdits(edits: FileEdits): void {
    writePrivateFile(join(this.folder, "edits.json"), JSON.stringify(edits));
    fs.rmSync(this.stepsFile, { force: true });
  }

  /** Logs steps before they are taken. Each batch starts a new line, in case a full disk cut the one before. */
  logSteps(steps: readonly Step[]): void {
    fs.appendFileSync(this.stepsFile, `\n${JSON.stringify(steps)}`);
  }

  readSteps(): Step[] {
    const lines = fs.existsSync(this.stepsFile) ? fs.readFileSync(this.stepsFile, "utf8").split("\n") : [];
    return lines.flatMap((line) => tryRead(() => JSON.parse(line)) ?? []);
  }

  private get stepsFile(): string {
    return join(this.folder, "steps.jsonl");
  }

  /** The summary goes last, since it is the proof that the rest is ours. */
  async remove(): Promise<void> {
    if (this.summary.state !== "void") this.setState("void");
    await removeTree(this.stageFolder);
    for (const name of namesIn(this.folder, "")) if (name !== "apply.json") await removeTree(this.folder, name);
    await removeTree(this.folder);
  }
}

/** The caller has locked `target`. An interrupted apply is kept however old it is. */
export async function forgetOldJournals(home: string, target: string): Promise<void> {
  const ended = Journal.all(home).filter(({ summary }) => ["applied", "undone"].includes(summary.state));
  const surplus = ended.filter(({ summary }) => summary.target === target).slice(0, -KEPT_FOR_A_FOLDER);
  const oldest = Date.now() - KEPT_DAYS * 24 * 3600_000;
  for (const journal of ended) {
    if (surplus.includes(journal) || journal.summary.startedAt < oldest) await journal.remove();
  }
}
