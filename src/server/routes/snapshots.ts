import { findSandbox } from "../../engine/sandboxes/records.ts";
import { describeSnapshot, snapshotsOf } from "../../engine/snapshots/records.ts";
import type { Handlers } from "../handlers.ts";

const snapshots = () => import("../../engine/snapshots/snapshots.ts");

export const snapshotHandlers: Handlers<"Snapshots"> = {
  "POST /v1/sandboxes/{sandboxId}/snapshots": async ({ context, params, body }) =>
    describeSnapshot(
      await (await snapshots()).createSnapshot(context, findSandbox(context, params.sandboxId), body.tags),
    ),
  "GET /v1/sandboxes/{sandboxId}/snapshots": ({ context, params }) => ({
    snapshots: snapshotsOf(context.store, params.sandboxId).map(describeSnapshot),
  }),
  async "POST /v1/sandboxes/{sandboxId}/snapshots/{snapshotId}/restore"({
    context,
    params: { sandboxId, snapshotId },
    body,
  }) {
    const sandbox = findSandbox(context, sandboxId);
    const undoSnapshotId = await (await snapshots()).revert(context, sandbox, snapshotId, body.paths);
    return { sandboxId: sandbox.id, snapshotId, status: "restored", undoSnapshotId };
  },
  async "DELETE /v1/sandboxes/{sandboxId}/snapshots/{snapshotId}"({ context, params: { sandboxId, snapshotId } }) {
    const found = snapshotsOf(context.store, sandboxId).find(({ id }) => id === snapshotId);
    if (found) await (await snapshots()).deleteSnapshot(context, found);
    return {
      success: true,
      sandboxId: found?.sandboxId ?? sandboxId,
      snapshotId,
      outcome: found ? "deleted" : "already_absent",
    } as const;
  },
  async "POST /v1/snapshots/list"({ context, body: { storage } }) {
    if (!storage) return { snapshots: context.store.snapshots.all().map(describeSnapshot) };
    const { Bucket } = await import("../../engine/snapshots/bucket.ts");
    return { snapshots: await new Bucket(context, storage).list() };
  },
  "POST /v1/sandboxes/{id}/branch": async ({ context, sandbox, headers, body }) => {
    const { branch } = await import("../../engine/snapshots/branch.ts");
    const made = await branch(context, sandbox, body, headers["idempotency-key"]);
    const { visitor, remote } = context;
    // They are in the owner's account, where whoever made them has to be able to reach them.
    const member = visitor && ({ userId: visitor.user, role: "owner", createdAt: new Date().toISOString() } as const);
    for (const { sandboxId } of made.children) if (member) await remote?.team.setMember(remote.user, sandboxId, member);
    return made;
  },
};
