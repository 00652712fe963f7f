// Snapshots in a real SeaweedFS, restored from another home.
import { expect, test } from "bun:test";
import { join } from "node:path";
import { SEAWEEDFS_BIN } from "../../scripts/paths.mjs";
import { shellThenSay } from "../support/scripted-model.ts";
import { createWorld, until } from "../support/world.ts";

const KEY = { accessKeyId: "dummy-id", secretAccessKey: "dummy-bucket-key-91be" };

test("a snapshot goes to the user's bucket and is restored on another machine, unless its upload was cut", async () => {
  await using first = createWorld({ env: { BUCKET_KEY: KEY.secretAccessKey } });
  await using second = createWorld({ env: { BUCKET_KEY: KEY.secretAccessKey } });
  const identity = {
    name: "me",
    credentials: [{ accessKey: KEY.accessKeyId, secretKey: KEY.secretAccessKey }],
    actions: ["Admin", "Read", "Write", "List"],
  };
  const dir = first.write("weed", { "s3.json": JSON.stringify({ identities: [identity] }) });
  const argv = [
    "server",
    `-dir=${dir}`,
    "-ip=127.0.0.1",
    "-s3",
    `-s3.config=${dir}/s3.json`,
    "-master.volumeSizeLimitMB=64",
    "-master.raftHashicorp",
  ];
  const weed = first.spawn([join(SEAWEEDFS_BIN, "weed"), ...argv], { cwd: dir });
  using _stop = { [Symbol.dispose]: () => weed.child.kill("SIGKILL") };
  const bucket = new Bun.S3Client({ ...KEY, bucket: "backups", endpoint: "http://127.0.0.1:8333" });
  await until(() => bucket.write("probe", "up").catch(() => Bun.sleep(200)));

  let isCut = false;
  await using front = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      if (isCut && request.method === "PUT" && request.url.includes("home.tar"))
        return new Response("", { status: 400 });
      const { method, headers, url } = request;
      const body = method === "PUT" || method === "POST" ? await request.bytes() : undefined;
      return fetch(url.replace(`:${front.port}`, ":8333"), { method, headers, body, decompress: false });
    },
  });
  const storage = ["--storage-bucket", "backups", "--storage-endpoint", `${front.url}`, "--storage-prefix", "team/"];
  storage.push("--storage-access-key-id", KEY.accessKeyId, "--storage-secret-access-key-env", "BUCKET_KEY");
  const wrong = await first.tangle(["sandbox", "create", ...storage, "--json"], { env: { BUCKET_KEY: "wrong" } });
  expect(wrong.json.error.code).toBe("UNAUTHORIZED");
  const repo = await first.repo({ a: "one\n", ".gitignore": "big\n" });
  const box = await first.create("--from", repo, "--network", "none", ...storage);
  await first.exec(box, "echo two >> a; echo note > ~/note; head -c 20000000 /dev/urandom > big; cksum big > ~/sum");
  await first.ok(["engine", "stop", "--force"]);
  const { snapshotId } = (await first.ok(["snapshot", "create", box, "--json"], { env: { BUCKET_KEY: undefined } }))
    .json;
  isCut = true;
  expect((await first.tangle(["snapshot", "create", box])).exitCode).not.toBe(0);
  isCut = false;
  const listed = async (world, ...flags: string[]) =>
    (await world.ok(["snapshot", "list", "--json", ...flags])).json.map((one) => one.snapshotId);
  expect([await listed(first, box), await listed(second, ...storage)]).toEqual([[snapshotId], [snapshotId]]);

  const restored = await second.create("--from-snapshot", snapshotId, ...storage);
  expect(await second.exec(restored, "cat a ~/note; cksum big | cmp - ~/sum; git log --format=%s")).toBe(
    "one\ntwo\nnote\nStart\n",
  );
  second.model.setScript(shellThenSay(["echo three >> a"], "Done."));
  const { json } = await second.ok([
    "agent",
    "prompt",
    restored,
    "Add",
    "--harness",
    "pi",
    "--verify",
    "grep three a",
    "--json",
  ]);
  expect(json.changes).toMatchObject({ files: [{ path: "a", additions: 2 }] });
  expect((await second.ok(["sandbox", "get", restored, "--json"])).json.network.mode).toBe("none");

  await first.ok(["snapshot", "delete", box, snapshotId]);
  expect((await bucket.list({ prefix: "team/" })).contents ?? []).toEqual([]);
});
