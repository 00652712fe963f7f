// The list of folders in the home that the engine made. It deletes no folder that is not on the list.
import { existsSync, mkdirSync, renameSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { removeTree } from "../../workspace/tree/remove.ts";
import type { Table } from "./table.ts";

export interface FolderRecord {
  /** Its path within the home. */
  id: string;
  /** Set for a folder that sandboxes share, such as a layer: a time at or before its first use. */
  sharedSince?: number;
}

const draftIn = (parent: string): string => join(parent, `.draft-${crypto.randomUUID()}`);

/** A folder is recorded before it is made and forgotten after it has gone, so a kill strands none. */
export class Folders {
  constructor(
    private readonly home: string,
    private readonly table: Table<FolderRecord>,
  ) {}

  all(): { path: string; sharedSince?: number }[] {
    return this.table.all().map(({ id, sharedSince }) => ({ path: join(this.home, id), sharedSince }));
  }

  has(path: string): boolean {
    return this.table.has(this.idOf(path));
  }

  /** From now on it is removed once no other record needs it. */
  record(path: string, sharedSince?: number): void {
    if (!this.has(path)) this.table.put({ id: this.idOf(path), sharedSince });
  }

  /** Runs `use` with a new private folder under `parent`, which is removed afterwards unless `use` renames it. */
  async withDraft<T>(parent: string, use: (draft: string) => Promise<T>): Promise<T> {
    const draft = draftIn(parent);
    this.record(draft);
    try {
      mkdirSync(draft, { recursive: true, mode: 0o700 });
      return await use(draft);
    } finally {
      await this.erase(draft);
    }
  }

  /** Removes those that are recorded. All are moved aside before the first await, so none is ever seen half deleted. */
  async remove(...paths: string[]): Promise<void> {
    const drafts: string[] = [];
    for (const path of paths.filter((path) => this.has(path))) {
      if (existsSync(path)) {
        const draft = draftIn(dirname(path));
        this.record(draft);
        renameSync(path, draft);
        drafts.push(draft);
      }
      this.table.delete(this.idOf(path));
    }
    for (const draft of drafts) await this.erase(draft);
  }

  private async erase(draft: string): Promise<void> {
    await removeTree(draft);
    this.table.delete(this.idOf(draft));
  }

  private idOf(path: string): string {
    return relative(this.home, path);
  }
}
