// Each way of finding and logging in to a cluster.
import { expect, test } from "bun:test";
import { rmSync } from "node:fs";
import { useWorld } from "../../drivers/contract.ts";
import { writeFiles } from "../../support/world.ts";
import { type Cluster, kubeconfigOf } from "../support/cluster.ts";
import { base64, clusterWorld } from "../support/cluster-world.ts";

export function accessTests(cluster: () => Cluster) {
  const current = useWorld(() => clusterWorld(cluster()));
  let folders = 0;
  /** The variables for a kubeconfig with these files beside it. */
  function kubeconfig(
    user: object,
    files = {},
    server: object = { "certificate-authority": "ca" },
    namespace?: string,
  ) {
    const config = kubeconfigOf(server, user, namespace);
    const folder = current().write(`kube-${++folders}`, { config, ca: cluster().ca, ...files });
    return { KUBECONFIG: `${folder}/config` };
  }
  /** What doctor says of the cluster, which it only logs in to while another runtime is the default. */
  async function verdict(env: object): Promise<string> {
    const { checks } = (await current().tangle(["doctor", "--json"], { env: { ...env, ...NO_SANDBOX } })).json;
    return checks.find(({ name }) => name === "kubernetes").detail;
  }
  const NO_SANDBOX = { TANGLE_RUNTIME: "docker" };
  const WORKS = /^Kubernetes v1\.\d+\S*, context \S+, namespace tangle$/;

  test("a client certificate runs a sandbox, which stays on its cluster, and in its pod while the login fails", async () => {
    const { cert, key } = cluster().certificate;
    const user = { "client-certificate": "cert", "client-key-data": base64(key) };
    const env = kubeconfig(user, { cert });
    const box = (await current().ok(["sandbox", "create"], { env })).stdout.trim();
    const elsewhere = { env: { KUBECONFIG: `${current().folder}/none` } };
    expect((await current().ok(["exec", box, "--", "whoami"], elsewhere)).stdout).toBe("agent\n");

    current().write(`kube-${folders}`, { config: kubeconfigOf({ "certificate-authority": "ca" }, { token: "old" }) });
    expect((await current().tangle(["sandbox", "stop", box])).stderr).toContain("Unauthorized");
    expect(await cluster().pods(`tangle.sandbox=${box}`)).toHaveLength(1);
    current().write(`kube-${folders}`, { config: kubeconfigOf({ "certificate-authority": "ca" }, user) });
    await current().ok(["sandbox", "stop", box]);
    expect(await cluster().pods(`tangle.sandbox=${box}`)).toEqual([]);
  });

  test("a token file is read again when it is rotated", async () => {
    const env = kubeconfig({ tokenFile: "token" }, { token: "stale\n" });
    expect(await verdict(env)).toContain("Unauthorized. Log in");
    current().write(`kube-${folders}`, { token: `${cluster().token}\n` });
    expect(await verdict(env)).toMatch(WORKS);
  });

  test.each([
    ["once while its token lasts", "2999-01-01T00:00:00Z", "$TOKEN", false],
    ["again when its token has expired", "2001-01-01T00:00:00Z", "$TOKEN", true],
    [
      "again when its token is refused",
      "2999-01-01T00:00:00Z",
      '$(test "$(wc -l < $1)" = 1 && echo old || echo $TOKEN)',
      true,
    ],
  ])("an exec plugin is run %s, and is not shown the model's key", async (_, expiry, token, again) => {
    const log = `${current().home}/plugin-${folders}.log`;
    const plugin = `#!/bin/sh\necho "[$ANTHROPIC_API_KEY] $AWS_PROFILE" >> $1
      printf '{"status":{"token":"%s","expirationTimestamp":"${expiry}"}}' "${token}"`;
    const variables = [{ name: "TOKEN", value: cluster().token }];
    const exec = { apiVersion: "client.authentication.k8s.io/v1", command: "./plugin", args: [log], env: variables };
    expect(await verdict({ ...kubeconfig({ exec }, { plugin }), AWS_PROFILE: "work" })).toMatch(WORKS);
    const runs = (await Bun.file(log).text()).trim().split("\n");
    expect([runs[0], runs.length > 1]).toEqual(["[] work", again]);
  });

  test("in a list of kubeconfigs, the first to set something wins", async () => {
    const first =
      "current-context: other\ncontexts:\n- name: other\n  context: {cluster: test, user: test, namespace: tangle}";
    const { KUBECONFIG } = kubeconfig({ token: cluster().token }, { first }, undefined, "default");
    const list = [`${current().folder}/missing`, KUBECONFIG.replace(/config$/, "first"), KUBECONFIG].join(":");
    expect(await verdict({ KUBECONFIG: list })).toContain("context other, namespace tangle");
  });

  test("inside a cluster, the pod's service account is used", async () => {
    // /run is private to the test run.
    const files = { token: cluster().token, "ca.crt": cluster().ca, namespace: "tangle" };
    writeFiles("/run/secrets/kubernetes.io/serviceaccount", files);
    const env = { KUBERNETES_SERVICE_HOST: "10.200.0.1", KUBERNETES_SERVICE_PORT: "6443" };
    const said = await verdict({ ...env, HOME: current().folder, TANGLE_HOME: current().tangleHome });
    rmSync("/run/secrets", { recursive: true });
    expect(said).toContain("context in-cluster, namespace tangle");
  });

  test("what is wrong with a kubeconfig is named, and its secrets are not", async () => {
    const { token } = cluster();
    const exec = { apiVersion: "v1", command: "no-such-plugin", installHint: "Get it from us" };
    const cases: [object, RegExp][] = [
      [{ KUBECONFIG: `${current().folder}/none` }, /No Kubernetes cluster is set up/],
      [kubeconfig({}, { config: `users: [{token: ${token}` }), /not a valid kubeconfig/],
      [kubeconfig({ token }, {}, {}), /cannot be reached.*certificate/],
      [kubeconfig({ token }, {}, undefined, "default"), /namespace default: you cannot create pods/],
      [kubeconfig({ token, as: "somebody" }), /has "as"/],
      [kubeconfig({ exec }), /not installed. Get it from us/],
    ];
    for (const [env, expected] of cases) {
      const said = await verdict(env);
      expect(said).toMatch(expected);
      expect(said).not.toContain(token.slice(-20));
    }
  });
}
