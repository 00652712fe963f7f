// Who has which role in whose sandbox, and ending what a visitor has going once they lose theirs.
import type { Database } from "bun:sqlite";
import type { Member } from "../../api/permissions.ts";
import { isAtLeast, type Role } from "../../api/roles.ts";
import type { Sandbox } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import { logger } from "../../base/log.ts";
import type { Engine, Team, Visitor } from "../../engine/engine.ts";
import { describeSandbox } from "../../engine/sandboxes/records.ts";
import { Table } from "../../engine/store/table.ts";
import { endTerminals } from "../../engine/terminals/index.ts";
import type { Keys } from "./keys.ts";
import { serverLog } from "./log.ts";
import { sandboxBehind, sandboxForVisitor } from "./visitors.ts";

/** Time for a request that was let in to start its sandbox. */
const START_GRACE_MS = 60_000;

export interface Share extends Member {
  id: string;
  sandboxId: string;
  /** The user whose engine has the sandbox. */
  owner: string;
}

/** A visitor has run something in a sandbox, which may still be running. */
interface Presence {
  share: Share;
  at: number;
  /** Throws once the key that they used has stopped working. */
  checkKey(): void;
}

const idOf = (sandboxId: string, userId: string): string => `${sandboxId}/${userId}`;

/** Roles are kept apart from users' databases, so that restoring a backup brings back none that was taken away. */
export class Sharing implements Team {
  /** Called as soon as a role has changed, to end the requests that it no longer allows. */
  onChange?: () => void;
  private readonly table: Table<Share, "sandboxId" | "userId">;
  private readonly present = new Map<string, Presence>();

  constructor(
    database: Database,
    private readonly keys: Keys,
    /** Nothing while a user has no working key, which also suspends what they have shared. */
    private readonly engineOf: (user: string) => Engine | undefined,
  ) {
    database.run(`CREATE TABLE IF NOT EXISTS shares (
      id TEXT PRIMARY KEY, doc TEXT NOT NULL, sandboxId TEXT AS (doc ->> 'sandboxId'), userId TEXT AS (doc ->> 'userId'));
      CREATE INDEX IF NOT EXISTS sharesByUser ON shares (userId)`);
    this.table = new Table(database, "shares");
  }

  hasUser(name: string): boolean {
    return this.keys.vouchesFor(name, Number.POSITIVE_INFINITY);
  }

  membersOf(sandboxId: string): Member[] {
    return this.table.where("sandboxId", sandboxId).map(({ userId, role, createdAt }) => ({ userId, role, createdAt }));
  }

  setMember(owner: string, sandboxId: string, member: Member): Promise<void> {
    this.table.put({ id: idOf(sandboxId, member.userId), sandboxId, owner, ...member });
    return this.changed(sandboxId, member.userId, member.role);
  }

  removeMember(sandboxId: string, userId: string): Promise<void> {
    this.table.delete(idOf(sandboxId, userId));
    return this.changed(sandboxId, userId);
  }

  hasShares(user: string): boolean {
    return this.table.latest("userId", user) !== undefined;
  }

  sharedWith(user: string): Sandbox[] {
    return this.table.where("userId", user).flatMap(({ id, sandboxId, owner, role }) => {
      const engine = this.engineOf(owner);
      const record = engine?.store.sandboxes.get(sandboxId);
      if (engine && !record) this.table.delete(id);
      return engine && record ? sandboxForVisitor(describeSandbox(engine, record), owner, role) : [];
    });
  }

  /** The share through which a user reaches a sandbox, its changes or its prompt's run. */
  find(user: string, collection: string, id: string): Share | undefined {
    const shares = this.table.where("userId", user);
    for (const [owner, theirs] of Map.groupBy(shares, (share) => share.owner)) {
      const store = this.engineOf(owner)?.store;
      const wanted = store && sandboxBehind(store, collection, id);
      const share = theirs.find(({ sandboxId }) => sandboxId === wanted);
      if (share && store?.sandboxes.has(share.sandboxId)) return share;
    }
    return undefined;
  }

  /** The visitor of one request. */
  visit(share: Share, credential: string, checkKey: () => void): Omit<Visitor, "quota"> {
    let needed: Role = "viewer";
    const role = (): Role => {
      const now = this.table.get(share.id)?.role;
      if (now && isAtLeast(now, needed)) return now;
      throw new TangleError("FORBIDDEN", "Your role in this sandbox has been changed or taken away");
    };
    const admit: Visitor["admit"] = (least, { runsCode }) => {
      needed = least;
      if (runsCode) this.present.set(`${share.id} ${credential}`, { share, at: Date.now(), checkKey });
    };
    return { user: share.userId, sandboxId: share.sandboxId, role, admit };
  }

  /** Shells, SSH sessions and processes outlive the requests that began them, so only a stop is sure to end them. */
  async evict(): Promise<void> {
    const stops = [...this.present].map(async ([key, presence]) => {
      const { sandboxId, owner, userId } = presence.share;
      const engine = this.engineOf(owner);
      const isOver = !engine || (engine.pool.isStopped(sandboxId) && Date.now() - presence.at > START_GRACE_MS);
      if (!isOver && this.mayStay(presence)) return;
      this.present.delete(key);
      if (isOver) return;
      const cause = `${userId} lost the right to work in the sandbox`;
      await Promise.all([engine.turns.cancel(sandboxId, cause), endTerminals(sandboxId, cause)]);
      await engine.work.track(engine.pool.stop(sandboxId, cause));
    });
    await Promise.all(stops.map((stop) => stop.catch(logger.error)));
  }

  private mayStay({ share, checkKey }: Presence): boolean {
    try {
      checkKey();
    } catch {
      return false;
    }
    return isAtLeast(this.table.get(share.id)?.role ?? "viewer", "editor");
  }

  private changed(sandboxId: string, user: string, role?: Role): Promise<void> {
    serverLog.info("role.changed", { sandboxId, user, role: role ?? null });
    this.onChange?.();
    return this.evict();
  }
}
