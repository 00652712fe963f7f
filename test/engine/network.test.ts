// A network limit, from set-up on. Every server here is the test's own, and no name is really looked up.
import { afterAll, expect, spyOn, test } from "bun:test";
import * as dns from "node:dns/promises";
import { join } from "node:path";
import type { EgressPolicy } from "../../src/api/egress-policy.ts";
import { CALLER_HEADER } from "../../src/base/local-engine.ts";
import type { EgressRule } from "../../src/drivers/driver.ts";
import { judge } from "../../src/engine/gateway/network-policy.ts";
import { networkOf } from "../../src/engine/sandboxes/network.ts";
import { createWorld } from "../support/world.ts";

const [ALLOWED, OTHER, MIRROR] = ["203.0.113.40", "203.0.113.41", "10.99.0.40"];
const hits: string[] = [];
const site = Bun.serve({
  hostname: "0.0.0.0",
  port: 0,
  fetch(request) {
    hits.push(new URL(request.url).hostname);
    return new Response("reached");
  },
});
const world = createWorld();
const lookup = spyOn(dns, "lookup").mockImplementation((async (name: string) => [
  { address: name.startsWith("private.") ? MIRROR : name.startsWith("made-up.") ? "198.18.0.7" : ALLOWED, family: 4 },
]) as never);
afterAll(async () => {
  lookup.mockRestore();
  await site.stop(true);
  await world[Symbol.asyncDispose]();
});

const at = (host: string) => `${host}:${site.port}`;
const download = (host: string) => `curl -fsS http://${at(host)}/ > ${host}`;

async function reachable(rule: EgressRule, hosts: string[]) {
  const verdicts = await Promise.all(hosts.map((host) => judge(new URL(`https://${host}`), rule, false)));
  return hosts.filter((_, index) => "addresses" in verdicts[index]);
}
const strict = (terms: Partial<EgressPolicy>) => networkOf({ egressPolicy: { mode: "strict", ...terms } });

async function post(path: string, body: object) {
  await world.ok(["sandbox", "list"]);
  const unix = join(world.tangleHome, "engine.sock");
  const headers = { [CALLER_HEADER]: btoa(JSON.stringify(world.env)) };
  return fetch(`http://engine${path}`, { unix, method: "POST", headers, body: JSON.stringify(body) });
}

test("under a limit, set-up reaches the public registries, and the sandbox itself does not", async () => {
  const registries = ["registry.npmjs.org", "files.pythonhosted.org", "static.crates.io", "proxy.golang.org"];
  const hosts = [...registries, "listed.test", "other.test", "registry.npmjs.org.other.test"];
  const none: EgressRule = { mode: "none", allowHosts: [] };
  const listed: EgressRule = { mode: "public", allowHosts: ["listed.test"] };
  lookup.mockClear();
  expect(await reachable({ ...none, registries: [] }, hosts)).toEqual(registries);
  expect(lookup.mock.calls.map(([name]) => name)).toEqual(registries);
  expect(await reachable({ ...listed, registries: [] }, hosts)).toEqual([...registries, "listed.test"]);
  expect(await reachable(none, hosts)).toEqual([]);
  expect(await reachable(listed, hosts)).toEqual(["listed.test"]);
});

test("a proxy's made-up address is followed for a public name, and for nothing else", async () => {
  const hosts = ["made-up.example.com", "made-up.corp", "198.18.0.7", "private.example.com"];
  expect(await reachable({ mode: "public", allowHosts: [] }, hosts)).toEqual(["made-up.example.com"]);
  expect(await reachable({ mode: "public", allowHosts: [], privateHosts: [] }, hosts)).toEqual([]);
});

test("a strict policy's wildcards, private ranges and implicit domains have Tangle's meaning", async () => {
  const hosts = ["a.test", "x.y.a.test", "b.test", "x.b.test", "xa.test", "private.a.test", "pypi.org"];
  const allowDomains = ["*.a.test", "**.b.test"];
  expect(await reachable(await strict({ allowDomains }), hosts)).toEqual([
    "a.test",
    "x.y.a.test",
    "x.b.test",
    "pypi.org",
  ]);
  expect(await reachable(await strict({ includeImplicitDomains: false }), hosts)).toEqual([]);

  const privately = async (entry: NonNullable<EgressPolicy["allowDomains"]>[number]) =>
    reachable(await strict({ allowDomains: [entry, "private.b.test"] }), ["private.a.test", "private.b.test"]);
  expect(await privately("private.a.test")).toEqual([]);
  expect(await privately({ domain: "*.a.test", allowPrivateIps: ["10.98.0.0/16", "fd00::/8"] })).toEqual([]);
  expect(await privately({ domain: "*.a.test", allowPrivateIps: ["10.99.0.0/16"] })).toEqual(["private.a.test"]);
});

test("set-up that is refused a host fails, naming the flag that then lets it through", async () => {
  const create = ["sandbox", "create", "--json", "--from", await world.repo(), "--setup", download(OTHER)];
  const flag = `--allow-host ${at(OTHER)}`;
  for (const limit of ["--network none", `--allow-host ${ALLOWED}`]) {
    const { error } = (await world.tangle([...create, ...limit.split(" ")])).json;
    expect(error).toMatchObject({ code: "SETUP_FAILED", nextStep: expect.stringContaining(flag) });
  }
  expect(hits).toEqual([]);
  const { id } = (await world.ok([...create, ...flag.split(" ")])).json;
  expect(await world.exec(id, `cat ${OTHER}`)).toBe("reached");
});

test("set-up's result never crosses from one limit to another, and says what it went without", async () => {
  const create = ["sandbox", "create", "--json", "--from", await world.repo(), "--setup", `${download(OTHER)}; true`];
  async function made(...limit: string[]) {
    const { id, warnings } = (await world.ok([...create, ...limit])).json;
    return [await world.exec(id, `cat ${OTHER}`), warnings.join().includes(`was refused ${at(OTHER)}`)];
  }
  hits.length = 0;
  expect(await made("--network", "none")).toEqual(["", true]);
  expect(await made()).toEqual(["reached", false]);
  expect(await made("--network", "none")).toEqual(["", true]);
  expect(await made("--allow-host", ALLOWED)).toEqual(["", true]);
  expect(await made()).toEqual(["reached", false]);
  expect(hits).toEqual([OTHER]);
});

test("the user's own registry is open to set-up alone", async () => {
  world.write(".tangle", { "config.json": JSON.stringify({ registries: [at(MIRROR)] }) });
  const box = await world.create("--from", await world.repo(), "--setup", download(MIRROR), "--network", "none");
  expect(await world.exec(box, `cat ${MIRROR}; curl -s http://${at(MIRROR)}/`)).toMatch(/^reached.*--network none/);
  world.write(".tangle", { "config.json": "{}" });
});

test("egressPolicy is enforced and echoed", async () => {
  const allowDomains = [ALLOWED, { domain: MIRROR, allowPrivateIps: ["10.99.0.0/24"] }];
  const expected: [object, string, string[]][] = [
    [{ mode: "open" }, "public", [ALLOWED, OTHER]],
    [{ mode: "strict", allowDomains }, "public", [ALLOWED, MIRROR]],
    [{ mode: "blocked" }, "none", []],
  ];
  for (const [egressPolicy, mode, reached] of expected) {
    const sandbox = await (await post("/v1/sandboxes", { egressPolicy })).json();
    expect(sandbox).toMatchObject({ egressPolicy, network: { mode } });
    hits.length = 0;
    await world.exec(sandbox.id, `${[ALLOWED, OTHER, MIRROR].map(download).join("; ")}; true`);
    expect(hits).toEqual(reached);
  }
});

test("a fleet's spec and a batch take egressPolicy too", async () => {
  const egressPolicy = { mode: "blocked" };
  world.write(".", { "fleet.json": JSON.stringify({ defaults: { egressPolicy }, machines: [{ machineId: "a" }] }) });
  const { machines } = (await world.ok(["fleet", "create", "--spec", "fleet.json", "--json"])).json;
  expect((await world.ok(["sandbox", "get", machines[0].sandboxId, "--json"])).json.network.mode).toBe("none");

  hits.length = 0;
  const batch = { tasks: [{ id: "t", message: "Go" }], backends: [{ id: "b", type: "pi" }], setup: download(OTHER) };
  const events = await (await post("/v1/sandboxes/batch/run", { ...batch, egressPolicy })).text();
  expect(events).toContain(`Name ${OTHER} in the allowDomains`);
  expect(hits).toEqual([]);
});

test.each([
  [{ egressPolicy: { mode: "open" }, network: { mode: "none" } }, "egressPolicy or network"],
  [{ egressPolicy: { mode: "blocked", allowDomains: ["a.test"] } }, "allowDomains needs"],
  [{ egressPolicy: { mode: "strict", allowDomains: ["https://a.test"] } }, "egressPolicy.allowDomains.0"],
  [
    { egressPolicy: { mode: "strict", allowDomains: [{ domain: "a.test", allowPrivateIps: ["10.0.0.0/33"] }] } },
    "allowPrivateIps",
  ],
])("%j is refused", async (body, named) => {
  const response = await post("/v1/sandboxes", body);
  expect([response.status, await response.text()]).toEqual([400, expect.stringContaining(named)]);
});
