// Finding the daemon and reading its stream. Nothing here connects to anything.
import { expect, test } from "bun:test";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { demultiplex } from "../../src/drivers/docker/daemon.ts";
import { findEndpoints } from "../../src/drivers/docker/endpoint.ts";
import { createWorld, writeFiles } from "../support/world.ts";

function homeWithContext(name: string, Host: string) {
  const HOME = mkdtempSync(join(process.env.HOME as string, "docker-"));
  writeFiles(join(HOME, ".docker"), {
    "config.json": JSON.stringify({ currentContext: name }),
    [`contexts/meta/${Bun.SHA256.hash(name, "hex")}/meta.json`]: JSON.stringify({ Endpoints: { docker: { Host } } }),
  });
  return HOME;
}

const hostsFor = (env: Record<string, string>, existing: string[] = []) =>
  findEndpoints(env, (path) => existing.includes(path)).map(({ host }) => host);

test("DOCKER_HOST beats the context, and the context beats a socket that happens to exist", () => {
  const HOME = homeWithContext("colima", "unix:///vm/docker.sock");
  const orbstack = join(HOME, ".orbstack/run/docker.sock");
  expect(hostsFor({ HOME, DOCKER_HOST: "ssh://builder" })).toEqual(["ssh://builder"]);
  expect(hostsFor({ HOME }, [orbstack])).toEqual(["unix:///vm/docker.sock"]);
  const podman = "/run/user/7/podman/podman.sock";
  const env = { HOME, DOCKER_CONTEXT: "default", XDG_RUNTIME_DIR: "/run/user/7" };
  expect(hostsFor(env, [podman, orbstack])).toEqual([`unix://${orbstack}`, `unix://${podman}`]);
  expect(() => hostsFor({ HOME, DOCKER_CONTEXT: "typo" })).toThrow("no Docker context named typo");
});

test("an attached stream comes apart wherever it is cut", async () => {
  const pieces = fc.array(fc.record({ stream: fc.constantFrom(1, 2), text: fc.string() }));
  await fc.assert(
    fc.asyncProperty(pieces, fc.integer({ min: 1, max: 30 }), async (sent, size) => {
      const bytes = Buffer.concat(
        sent.map(({ stream, text }) => Buffer.from([stream, 0, 0, 0, 0, 0, 0, text.length, ...Buffer.from(text)])),
      );
      async function* chunks() {
        for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
      }
      const stderr: Uint8Array[] = [];
      const stdout = await Array.fromAsync(demultiplex(chunks(), (piece) => stderr.push(piece)));
      const textOf = (stream: number) => sent.flatMap((piece) => (piece.stream === stream ? piece.text : [])).join("");
      expect([stdout, stderr].map((got) => Buffer.concat(got).toString())).toEqual([textOf(1), textOf(2)]);
    }),
    { seed: 3, numRuns: 100 },
  );
});

test("a daemon that is not running exits 69 and says how to start it", async () => {
  await using world = createWorld();
  const { exitCode, json } = await world.tangle(["sandbox", "create", "--runtime", "docker", "--json"]);
  expect([exitCode, json.error.cause, json.error.fix.command]).toEqual([
    69,
    "no daemon is running there",
    expect.stringContaining("docker"),
  ]);
});
