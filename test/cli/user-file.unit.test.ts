import { expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { configPath, readConfig, updateConfig } from "../../src/formats/config-file.ts";
import { findJsonFault } from "../../src/formats/json-fault.ts";
import { readUserJson, readUserText } from "../../src/formats/user-file.ts";
import { useFakes } from "./fake-server.ts";

const { folder } = useFakes();
function file(content) {
  const path = join(folder(), "file.json");
  writeFileSync(path, content);
  return path;
}

const CLEAN = '{\n"a": "é😀"\n}\n';
test.each([
  ["a byte order mark and CRLF", Buffer.from(`\ufeff${CLEAN.replaceAll("\n", "\r\n")}`)],
  ["UTF-16 LE", Buffer.from(`\ufeff${CLEAN}`, "utf16le")],
  ["UTF-16 BE", Buffer.from(`\ufeff${CLEAN}`, "utf16le").swap16()],
])("%s reads as the clean file", async (_, bytes) => {
  expect(await readUserText(file(bytes))).toBe(CLEAN);
});

test.each([
  ['{\n"a": 1,\n}', "FILE_INVALID", "line 3: expected a key"],
  ['{\n"a": 1\n"b": 2}', "FILE_INVALID", 'line 3: expected ","'],
  ["", "FILE_INVALID", "line 1: expected a value"],
  [Buffer.from('{\n"a": "é"}', "latin1"), "FILE_INVALID", "line 2 has bytes"],
  [Buffer.from(CLEAN, "utf16le"), "FILE_INVALID", "UTF-16 with no byte order mark"],
  ['{\n"a": "C:\\Users"}', "FILE_INVALID", "line 2: expected an escape"],
  ["[".repeat(500_000), "FILE_INVALID", "JSON"],
  ["[".repeat(101) + "]".repeat(101), "LIMIT_EXCEEDED", "100 levels"],
])("bad file %# is refused with its place", async (content, code, cause) => {
  const error = await readUserJson(file(content)).catch((thrown) => thrown.toWire());
  expect(error).toMatchObject({ code, cause: expect.stringContaining(cause) });
});

test("a missing file, a folder and an endless file are refused", async () => {
  const causeOf = (path) => readUserText(path, 2 ** 20).catch((thrown) => thrown.advice.cause);
  expect(await causeOf(join(folder(), "absent"))).toBe("there is no such file");
  expect(await causeOf(folder())).toBe("it is a folder");
  expect(await causeOf("/dev/zero")).toBe("the limit is 1 MiB");
});

test("a fault is found exactly when JSON.parse fails", () => {
  const damage = fc.constantFrom("", ...'{}[],:"\\ 0e-\n');
  const agrees = fc.property(fc.json(), fc.nat(), damage, fc.nat(2), (json, place, inserted, removed) => {
    const at = place % (json.length + 1);
    const text = json.slice(0, at) + inserted + json.slice(at + removed);
    if (findJsonFault(text)) expect(() => JSON.parse(text)).toThrow();
    else expect(() => JSON.parse(text)).not.toThrow();
  });
  fc.assert(agrees, { seed: 11, numRuns: 2000 });
});

test("config is empty when absent, keeps unknown keys when updated, and names a bad value", async () => {
  const home = folder();
  expect(await readConfig(home)).toMatchObject({
    providers: {},
    prices: {},
    registries: [],
    kubernetes: expect.any(Object),
  });
  writeFileSync(configPath(home), '{"theirs": 1}');
  await updateConfig(home, { activeSandbox: "sbx_1" });
  expect(await readUserJson(configPath(home))).toEqual({ theirs: 1, activeSandbox: "sbx_1" });
  writeFileSync(configPath(home), '{"providers": {"mine": {"baseUrl": 3}}}');
  expect(await readConfig(home).catch((thrown) => thrown.advice.cause)).toContain("providers.mine.baseUrl");
});
