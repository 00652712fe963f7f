// Snapshots, secrets, and the flags of `sandbox create` that come from Tangle's.
import { expect, test } from "bun:test";
import { join } from "node:path";
import { makeCertificate } from "../../src/engine/gateway/certificate.ts";
import { snapshotsHold } from "../drivers/snapshots.ts";
import { shellThenSay } from "../support/scripted-model.ts";
import { createWorld } from "../support/world.ts";

const VALUE = "dummy-secret-7f3a9c41";

test("snapshots and branches hold every file", async () => {
  await using world = createWorld();
  await snapshotsHold(world);
});

test("a secret is a variable, is masked in what is stored, and keeps a diff from coming back", async () => {
  await using world = createWorld();
  expect((await world.tangle(["secret", "create", "TOKEN", "x", "--value-stdin"])).exitCode).toBe(64);
  await world.ok(["secret", "create", "TOKEN", "--value-stdin"], { stdin: `${VALUE}\n` });
  const box = await world.create("--from", await world.repo(), "--secret", "TOKEN");
  await world.ok(["engine", "stop", "--force"]);
  expect(await world.exec(box, "echo $TOKEN")).toBe(`${VALUE}\n`);
  world.model.setScript(shellThenSay(["echo $TOKEN; touch made"], ({ toolResults }) => `It is ${toolResults}`));
  const { json } = await world.ok([
    "agent",
    "prompt",
    box,
    "Look",
    "--harness",
    "pi",
    "--verify",
    'echo "has $TOKEN"',
    "--json",
  ]);
  expect([json.response.trim(), json.verification.output]).toEqual(["It is [secret]", "has [secret]\n"]);
  expect(
    await world.sh(
      `grep -rl ${VALUE} .tangle/runs .tangle/state.db* .tangle/sandboxes/*/executions .tangle/sandboxes/*/record.json || true`,
    ),
  ).toBe("");

  await world.exec(box, "echo $TOKEN >> README.md");
  expect((await world.ok(["git", "diff", box])).stdout).toContain("+[secret]");
  await world.exec(box, "git checkout -q README.md");

  const refusal = async () => (await world.tangle(["sandbox", "diff", box, "--json"])).json.error;
  await world.exec(
    box,
    "echo key=$TOKEN > settings; git add -A; git commit -qm Settings; git rm -q settings; git commit -qm Oops",
  );
  expect(await refusal()).toMatchObject({ code: "UNSAFE_CHANGE", details: { secret: "TOKEN", files: ["settings"] } });
  await world.exec(box, "git reset -q HEAD~2");
  expect(await refusal()).toBeUndefined();
  await world.ok(["sandbox", "stop", box]);
  expect((await world.ok(["secret", "delete", "TOKEN", "--force", "--json"])).json.deleted).toBe("TOKEN");
  expect(await world.exec(box, 'echo "[$TOKEN]"; ls made')).toBe("[]\nmade\n");
});

test("a secret that is tied to a host stays outside, and is added only there", async () => {
  await using world = createWorld();
  const tls = makeCertificate(["203.0.113.7", "203.0.113.8"]);
  world.env.NODE_EXTRA_CA_CERTS = join(world.write("ca", { "ca.pem": tls.cert }), "ca.pem");
  const seen: string[] = [];
  function fetch({ headers, url }: Request) {
    const authorization = headers.get("authorization").replace(/(?<=Basic ).*/, atob);
    seen.push(`${authorization} ${new URL(url).search}`);
    return new Response(`You sent ${headers.get("authorization")}`);
  }
  await using server = Bun.serve({ hostname: "0.0.0.0", port: 0, tls, fetch });
  const [own, other] = [7, 8].map((last) => `203.0.113.${last}:${server.port}`);
  await world.ok(["secret", "create", "TOKEN", VALUE, "--host", own]);
  const box = await world.create("--secret", "TOKEN", "--allow-host", own, "--allow-host", other);
  const script = `for to in ${own} ${other}; do curl -sS -H "Authorization: Bearer $TOKEN" "https://$to/?k=$TOKEN"; done; curl -sS -u "me:$TOKEN" https://${own}; env`;
  const printed = await world.exec(box, script);
  expect(seen).toEqual([
    `Bearer ${VALUE} ?k=${VALUE}`,
    expect.stringMatching(/^Bearer tangle-secret-/),
    `Basic me:${VALUE} `,
  ]);
  expect([
    printed.includes(VALUE),
    printed.includes(btoa(`me:${VALUE}`)),
    printed.includes("You sent Bearer tangle-"),
  ]).toEqual([false, false, true]);
});

test("a clone takes a token, a depth and sparse folders, and what is hosted is refused by name", async () => {
  await using world = createWorld({ env: { GIT_TOKEN: VALUE } });
  const repo = await world.repo({ "app/a": "", "docs/d": "" });
  await world.sh("git update-server-info", repo);
  await using server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch({ url, headers }) {
      if (headers.get("authorization") !== `Basic ${btoa(`x-access-token:${VALUE}`)}`)
        return new Response("", { status: 403 });
      const file = Bun.file(join(repo, ".git", new URL(url).pathname));
      return (await file.exists()) ? new Response(file) : new Response("", { status: 404 });
    },
  });
  const flags = [
    "-n",
    "mine",
    "--git-url",
    `${server.url}`,
    "--git-token-env",
    "GIT_TOKEN",
    "--git-sparse",
    "app",
    "--bare",
    "--wait",
  ];
  const { json } = await world.ok([
    "sandbox",
    "create",
    ...flags,
    "--metadata",
    "n=1",
    'o={"a":1}',
    "v=1.10",
    "--env",
    "A=1",
    "B=2",
    "--json",
  ]);
  expect(json).toMatchObject({
    metadata: { n: 1, o: { a: 1 }, v: "1.10" },
    createReceipt: { outcome: "created" },
    capabilities: [],
  });
  expect(await world.exec("mine", `ls; echo $A$B; grep -rl -e ${VALUE} -e extraHeader .git || true`)).toBe("app\n12\n");
  const refusal = async (...words: string[]) => (await world.tangle([...words, "--json"])).json.error.message;
  expect(await refusal("agent", "prompt", "mine", "Hi")).toContain("--bare");
  expect(await refusal("sandbox", "create", "--team=x")).toContain("--team cannot be honoured");
  expect(await refusal("sandbox", "gpu", "attach", "mine", "--max-lifetime", "60")).toContain(
    "local runtime cannot honour",
  );
  expect((await world.tangle(["billing", "show"])).stderr).toMatch(
    /^.*`tangle billing` belongs to Tangle's hosted service.*\n$/,
  );
});
