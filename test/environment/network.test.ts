// The user's registries and local ports, and a project's services.
import { afterAll, expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { authorizationFor } from "../../src/engine/gateway/registry-relay.ts";
import { useWorld } from "../drivers/contract.ts";
import { shellThenSay } from "../support/scripted-model.ts";
import { createWorld, until } from "../support/world.ts";
import { homeFor, startRegistry, TOKEN, variablesFor } from "./registry.ts";

const registry = startRegistry();
afterAll(() => registry[Symbol.asyncDispose]());
const current = useWorld(() => {
  const world = createWorld();
  Object.assign(world.env, variablesFor(world.home));
  world.write(".", homeFor(registry));
  return world;
});
const statusOf = (flags: string) => `curl -s -o /dev/null -w '%{http_code} ' ${flags}; true`;

test("a registry is read with the user's token, which is nowhere in the sandbox", async () => {
  const world = current();
  const box = await world.create();
  expect(await world.exec(box, "npm view one version")).toBe("1.0.0\n");
  const seen = await world.exec(box, `env; find ~ -type f -exec cat {} +; curl -si ${registry.url}/npm/one`);
  expect(seen).toContain("dist-tags");
  for (const secret of [TOKEN, btoa(`user:${TOKEN}`)]) expect(seen).not.toContain(secret);
});

test("a token that the project's .npmrc names is sent only once that is trusted", async () => {
  await using world = createWorld();
  Object.assign(world.env, variablesFor(world.home));
  world.write(".", { "company.pem": registry.authority });
  const npmrc = `registry=${registry.url}/npm/\n${registry.url.slice(6)}/npm/:_authToken=\${COMPANY_TOKEN}\n`;
  const from = await world.repo({ ".npmrc": npmrc });
  const before = (await world.ok(["sandbox", "create", "--from", from, "--json"])).json;
  expect(before.warnings).toEqual([expect.stringContaining(`tangle trust ${from}`)]);
  expect(await world.exec(before.id, statusOf(`${registry.url}/npm/one`))).toBe("000 ");
  expect((await world.ok(["trust", from])).stdout).toContain("$COMPANY_TOKEN");
  const seen = await world.exec(await world.create("--from", from), "npm view one version; env");
  expect([seen.slice(0, 6), seen.includes(TOKEN)]).toEqual(["1.0.0\n", false]);
});

test("a trusted .npmrc may name a plain HTTP registry, and until then a failed set-up says what is missing", async () => {
  const fetch = ({ headers }) =>
    new Response(null, { status: headers.get("authorization") === "Bearer t0ken" ? 200 : 401 });
  using plain = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch });
  await using world = createWorld({ env: { CO_TOKEN: "t0ken" } });
  const npmrc = `@co:registry=${plain.url}npm/\n//${plain.url.host}/npm/:_authToken=\${CO_TOKEN}\n`;
  const from = await world.repo({ ".npmrc": npmrc });
  const create = ["sandbox", "create", "--from", from, "--setup", `curl -sf ${plain.url}npm/one`];
  expect((await world.tangle(create)).stderr).toContain("tangle trust");
  await world.ok(["trust", from]);
  await world.ok(create);
});

test("a plain HTTP registry is reached through a tunnel too, as Yarn asks", async () => {
  using plain = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response("reached") });
  await using world = createWorld();
  world.write(".", { ".yarnrc.yml": `npmRegistryServer: ${plain.url}npm` });
  expect(await world.exec(await world.create(), `curl -sp --noproxy '' ${plain.url}npm/one`)).toBe("reached");
});

test("a token in a registry's path stays outside too, also where the registry repeats it", async () => {
  const token = "Xk7Qm2Vb9Lr4Tz8Pw1";
  const asked: string[] = [];
  using plain = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    fetch({ method, url }) {
      asked.push(`${method} ${new URL(url).pathname}`);
      return Response.json({
        name: "one",
        "dist-tags": { latest: "1.0.0" },
        versions: { "1.0.0": { dist: { tarball: `${url}.tgz` } } },
      });
    },
  });
  await using world = createWorld({ env: { PIP_INDEX_URL: `${plain.url}${token}/simple` } });
  world.write(".", { ".npmrc": `registry=${plain.url}${token}/npm/\nupdate-notifier=false` });
  const script = `env; cat ~/.npmrc; npm view one dist.tarball --no-update-notifier; curl -s -X PUT "$(npm config get registry)one"`;
  const seen = await world.exec(await world.create(), script);
  expect(seen).toContain(`${plain.url}added-by-tangle/npm/one.tgz`);
  expect([seen.includes(token), asked]).toEqual([false, [`GET /${token}/npm/one`]]);
});

test("the Python environment that set-up made is the one in use", async () => {
  const world = current();
  const box = await world.create("--from", await world.repo({ "requirements.txt": "one\n" }));
  expect(await world.exec(box, "python3 -c 'import one, pytest; print(one.value)'")).toBe("1\n");
});

test("a restart brings the user's newer settings, except to a file that was edited inside", async () => {
  await using world = createWorld();
  const settings = (path: string) => ({
    ".npmrc": `registry=http://a.test/${path}`,
    ".yarnrc": `registry "http://a.test/${path}"`,
  });
  world.write(".", settings("old"));
  const box = await world.create();
  await world.exec(box, "echo edited > ~/.npmrc");
  world.write(".", settings("new"));
  await world.ok(["sandbox", "stop", box]);
  expect(await world.exec(box, "cat ~/.npmrc ~/.yarnrc")).toBe('edited\n"registry" "http://a.test/new"\n');
});

test("the token is not lent for publishing, nor for the rest of its host", async () => {
  const world = current();
  const box = await world.create();
  const before = registry.requests.length;
  const tries = [`-X PUT -d {} ${registry.url}/npm/one`, `-X DELETE ${registry.url}/npm/one`, `${registry.url}/admin`];
  expect(await world.exec(box, tries.map(statusOf).join("; "))).toBe("403 403 401 ");
  expect(registry.requests.slice(before)).toEqual([{ method: "GET", path: "/admin", isAuthorized: false }]);
});

test.each([
  ["/npm/@scope%2fname", true],
  ["/projects/7/npm/a-1.0.0.tgz", true],
  ["/npm/-/npm/v1/tokens", false],
  ["/npm/-/user/name", false],
  ["/npm/..%2fadmin", false],
  ["/npm-other/a", false],
])("%s gets the token: %p", (path, isLent) => {
  const registries = [{ url: "https://a.test/npm/", authorization: "Bearer t" }];
  expect(authorizationFor(new URL(`https://a.test${path}`), registries)).toBe(isLent ? "Bearer t" : undefined);
  expect(authorizationFor(new URL(`http://a.test${path}`), registries)).toBeUndefined();
});

test("under --network none, set-up reaches the user's registry and the sandbox does not", async () => {
  const world = current();
  const repo = await world.repo({ "package.json": '{"dependencies": {"one": "1"}}' });
  const box = await world.create("--from", repo, "--network", "none");
  expect(await world.exec(box, `node -p 'require("one")'; ${statusOf(`${registry.url}/npm/one`)}`)).toBe("1\n000 ");
});

test("a file of settings that cannot be read is named, and stops nothing", async () => {
  await using world = createWorld();
  world.write(".cargo", { "config.toml": `token = "${TOKEN}\n` });
  const { warnings } = (await world.ok(["sandbox", "create", "--json"])).json;
  expect(warnings).toEqual([expect.stringMatching(/config.toml could not be read, so .* sandbox\.$/)]);
});

test("an allowed port on this machine is reached under the same name, and no other", async () => {
  const world = current();
  const redis = world.spawn(["redis-server", "--port", "16391", "--save", ""]);
  try {
    await until(() => redis.output("stdout").includes("Ready to accept"));
    const [allowed, other] = [await world.create("--allow-host", "localhost:16391"), await world.create()];
    expect(await world.exec(allowed, "redis-cli -h localhost -p 16391 set a b")).toBe("OK\n");
    expect(await world.sh("redis-cli -p 16391 get a")).toBe("b\n");
    expect((await world.tangle(["exec", other, "--", "redis-cli -p 16391 ping"])).exitCode).toBe(1);
  } finally {
    redis.child.kill();
    await redis.finished;
  }
});

test("PostgreSQL and Redis run for the turn, and afresh for the check", async () => {
  const world = current();
  const bin = `/usr/lib/postgresql/${readdirSync("/usr/lib/postgresql").at(-1)}/bin`;
  const postgres = `${bin}/initdb -N /tmp/db && ${bin}/pg_ctl -D /tmp/db -o '-k /tmp' -w start && psql -c 'create table t (a int)'`;
  const repo = await world.repo({
    "check.sh": 'test "$(redis-cli get a)$(psql -tAc "select count(*) from t")$(cat n)" = 01',
    n: "0",
  });
  world.model.setScript(
    shellThenSay(["psql -c 'insert into t values (1)' && redis-cli set a b && echo 1 > n"], "Done."),
  );
  const services = ["--service", postgres, "--service", "sleep 1; cd /tmp; redis-server"];
  const env = ["--env", "PGHOST=localhost", "--env", "PGDATABASE=postgres"];
  const { json } = await world.tangle([
    "agent",
    "prompt",
    "Fix",
    "--from",
    repo,
    ...services,
    ...env,
    "--verify",
    "sh check.sh",
    "--json",
  ]);
  expect(json, JSON.stringify(json)).toMatchObject({ success: true, changes: { files: [{ path: "n" }] } });
  await world.ok(["verify"], { cwd: repo });
});

test("a service that fails stops the run before the model is called", async () => {
  const world = current();
  const before = world.model.requests.length;
  const { json } = await world.tangle([
    "agent",
    "prompt",
    "Fix",
    "--from",
    await world.repo(),
    "--service",
    "echo no such table; exit 3",
    "--json",
  ]);
  expect(json).toMatchObject({
    errorCode: "SETUP_FAILED",
    error: expect.stringMatching(/exit code 3.*no such table/s),
  });
  expect(world.model.requests.length).toBe(before);
});
