import { expect, test } from "bun:test";
import { leastRoleFor } from "../../src/server/team/roles.ts";

const PLACES = {
  viewer: `GET R/fs/download/{path}, GET R/fs/stat/{path}, GET R/fs/exists/{path}, POST R/search, GET R/git/status,
    GET R/git/diff, GET R/process, GET R/process/{pid}/logs, GET S/snapshots`,
  editor: `DELETE R/fs/{path}, POST R/fs/upload-session, GET R/fs/unheard-of, POST R/git/push, POST R/process/spawn,
    DELETE R/process/{pid}, GET R/ssh`,
  admin: `GET R/preview-links, GET R/network/urls, POST S/snapshots, POST S/snapshots/{snapshotId}/restore,
    PATCH S/egress, POST S/gpu/leases`,
  owner: "POST S/branch, DELETE S/snapshots/{snapshotId}, GET S/unheard-of, GET R/unheard-of, GET R/sshd, PUT S",
  none: "GET /v1/unheard-of, POST /v1/sandboxes/batch/run, GET /v1/changes/{id}/unheard-of, POST /v1/runs/{id}/detach",
};

test.each(Object.entries(PLACES))("%s is the least role for its routes, known or not", (role, routes) => {
  for (const short of routes.split(/,\s+/)) {
    const route = short.replace(" R", " S/runtime").replace(" S", " /v1/sandboxes/{id}");
    expect(leastRoleFor(route) ?? "none", route).toBe(role);
  }
});
