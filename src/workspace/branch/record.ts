// What was last put on each branch that we wrote, so that the next result can move it forward. Kept in the Tangle home.
import { createWriteStream, mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { writePrivateFile } from "../../base/private-file.ts";
import { tryRead } from "../../base/try-read.ts";
import type { FoundRepository } from "../git/repository.ts";
import { namesIn } from "../tree/walk.ts";

export interface BranchRecord {
  branch: string;
  lineage: string;
  /** The ref of the user's branch that it forked from. */
  parent?: string;
  /** The commit that the work began from, and the work as one line of commits on that. */
  origin: string;
  rebuilt: string;
  /** The changes that it was made from, and the turns that led to them. */
  base: string;
  result: string;
  turns: string[];
  /** The branch's tip before and after. */
  before?: string;
  written: string;
  writtenAt: number;
  /** What holds if the branch is still at `before`, as after a kill or a reset. */
  earlier?: BranchRecord;
}

const hash = (text: string): string => Bun.SHA256.hash(text, "hex").slice(0, 24);

export class BranchRecords {
  private readonly folder: string;

  constructor(home: string, { commonDir }: FoundRepository) {
    this.folder = join(home, "branches", hash(commonDir));
  }

  /** Newest first. */
  all(): BranchRecord[] {
    const names = tryRead(() => namesIn(this.folder, "")) ?? [];
    return names.flatMap((name) => this.read(name) ?? []).sort((a, b) => b.writtenAt - a.writtenAt);
  }

  get(branch: string, tip?: string): BranchRecord | undefined {
    const record = this.read(hash(branch));
    return tip && tip === record?.before && tip !== record.written ? record.earlier : record;
  }

  /** The objects of `rebuilt`, which no ref holds. */
  packOf({ branch, rebuilt }: BranchRecord): string {
    return join(this.folder, hash(branch), `${rebuilt}.pack`);
  }

  async save({ earlier, ...record }: BranchRecord, pack: AsyncIterable<Uint8Array>): Promise<void> {
    const own = join(this.folder, hash(record.branch));
    mkdirSync(own, { recursive: true, mode: 0o700 });
    await pipeline(pack, createWriteStream(this.packOf(record), { flush: true }));
    const text = JSON.stringify({ ...record, earlier: earlier && { ...earlier, earlier: undefined } });
    writePrivateFile(join(own, "record.json"), text);
    const kept = ["record.json", `${record.rebuilt}.pack`, `${earlier?.rebuilt}.pack`];
    for (const name of namesIn(own, "")) if (!kept.includes(name)) rmSync(join(own, name));
  }

  private read(name: string): BranchRecord | undefined {
    return tryRead(() => JSON.parse(readFileSync(join(this.folder, name, "record.json"), "utf8")));
  }
}
