import { expect, test } from "bun:test";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { findAddress, readAccess } from "../../src/drivers/kubernetes/kubeconfig.ts";
import { refusedAs, SEEDED, textOf } from "./properties.ts";

const TOKEN = "dummy-token-7c1e";
const KUBECONFIG = `current-context: dev
contexts: [{ name: dev, context: { cluster: lab, user: ann } }]
clusters:
  - name: lab
    cluster: { server: "https://lab.example" }
users:
  - name: ann
    user:
      token: ${TOKEN}
`;

test("a damaged kubeconfig is read or refused with a code, and its token is never quoted", async () => {
  const folder = mkdtempSync(join(tmpdir(), "tangle-kubeconfig-"));
  const caller = { KUBECONFIG: join(folder, "config") };
  const damage = textOf([...':-[]{}"&*!|\n\t ', "null"], 2);
  const isCoded = fc.asyncProperty(fc.nat(KUBECONFIG.indexOf(TOKEN)), damage, fc.nat(8), async (at, added, removed) => {
    writeFileSync(caller.KUBECONFIG, KUBECONFIG.slice(0, at) + added + KUBECONFIG.slice(at + removed));
    try {
      await readAccess(await findAddress(caller, {}), caller);
    } catch (thrown) {
      refusedAs("FILE_INVALID", "RUNTIME_UNAVAILABLE")(thrown);
      expect(JSON.stringify(thrown)).not.toContain(TOKEN);
    }
  });
  await fc.assert(isCoded, { ...SEEDED, numRuns: 150 }).finally(() => rmSync(folder, { recursive: true }));
});
