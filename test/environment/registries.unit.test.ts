// Package managers' settings, as people write them.
import { afterAll, expect, test } from "bun:test";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { readRegistries } from "../../src/formats/registries/read.ts";
import { writeFiles } from "../support/world.ts";

const top = mkdtempSync(join(tmpdir(), "tangle-registries-"));
afterAll(() => rmSync(top, { recursive: true }));

function read(files, env = {}) {
  const HOME = mkdtempSync(join(top, "home-"));
  writeFiles(HOME, files);
  return readRegistries({ HOME, PIP_CONFIG_FILE: files["pip.conf"] ? "pip.conf" : "/dev/null", ...env });
}
const basic = (login: string) => `Basic ${btoa(login)}`;
const maven = (
  url: string,
) => `<settings><servers><server><id>a</id><username>me</username><password>\${env.P}</password></server></servers>
<profiles><profile><properties><nexus>https://a.test</nexus><other>SECRET</other></properties>
<repositories><repository><id>a</id><url>${url}</url></repository></repositories></profile></profiles></settings>`;

test.each([
  [{ ".npmrc": "\ufeffregistry = https://a.test/x\r\n//a.test/x/:_authToken=SECRET;old\r\n" }, {}, "Bearer SECRET"],
  [{ ".npmrc": `//a.test/x/:_authToken=\${T}` }, { T: "SECRET#1" }, "Bearer SECRET#1"],
  [{ ".npmrc": `//a.test/x/:username=me\n//a.test/x/:_password="${btoa("SECRET")}"` }, {}, basic("me:SECRET")],
  [
    { ".yarnrc.yml": "npmScopes:\n  a: {npmRegistryServer: https://a.test/x, npmAuthIdent: me:SECRET}" },
    {},
    basic("me:SECRET"),
  ],
  [
    { ".bunfig.toml": '[install]\nregistry = { url = "https://a.test/x", token = "$T" }' },
    { T: "SECRET" },
    "Bearer SECRET",
  ],
  [{ "pip.conf": "[global]\nindex-url = https://me:1,SECRET|2@a.test/x" }, {}, basic("me:1,SECRET|2")],
  [
    { "pip.conf": "[install]\nindex-url = https://me:SECRET%zz%40@a.test/x\n[global]\nindex-url = https://b.test" },
    {},
    basic("me:SECRET%zz@"),
  ],
  [{ "pip.conf": "[global]\nfind-links =\n  https://me:SECRET@a.test/x?token=SECRET" }, {}, basic("me:SECRET")],
  [
    { ".netrc": '# machine a.test login old password OLD\nmachine a.test login me password "SECRET 2"' },
    { PIP_INDEX_URL: "https://a.test/x" },
    basic("me:SECRET 2"),
  ],
  [
    {},
    { UV_INDEX: "my-a=https://a.test/x", UV_INDEX_MY_A_USERNAME: "me", UV_INDEX_MY_A_PASSWORD: "SECRET" },
    basic("me:SECRET"),
  ],
  [{}, { GOPROXY: "https://b.test,https://me:SECRET@a.test/x|direct" }, basic("me:SECRET")],
  [{}, { CARGO_REGISTRIES_A_INDEX: "sparse+https://a.test/x/", CARGO_REGISTRIES_A_TOKEN: "SECRET" }, "SECRET"],
  [{ ".m2/settings.xml": maven(`\${nexus}/x`) }, { P: "SECRET" }, basic("me:SECRET")],
])("%j with %j keeps its secret outside", (files, env, authorization) => {
  const settings = read(files, env);
  expect(settings.registries).toContainEqual({ url: "https://a.test/x/", authorization });
  const inside = JSON.stringify([settings.files, settings.env, settings.warnings]);
  expect([inside.includes("a.test/x"), inside.includes("SECRET"), inside.includes(btoa("SECRET"))]).toEqual([
    true,
    false,
    false,
  ]);
});

test("Cargo's token is not sent to a code host, and a folder of the user's replaces nothing", () => {
  const config =
    '[registries.a]\nindex = "https://a.test/index.git"\ntoken = "SECRET"\n[source.crates-io]\nreplace-with = "v"\n[source.v]\ndirectory = "/v"';
  const { registries, files } = read({ ".cargo/config.toml": config });
  expect(registries).toEqual([{ url: "https://a.test/index.git/", authorization: undefined }]);
  expect(files[".cargo/config.toml"]).not.toMatch(/replace-with|SECRET/);
});

test("Maven's settings are read in the encoding that they declare", () => {
  const { caller } = read({ ".m2/settings.xml": "" });
  const text = `<?xml version="1.0" encoding="ISO-8859-1"?><!-- Jörg -->${maven("https://a.test/x")}`;
  writeFileSync(join(caller.HOME, ".m2/settings.xml"), text, "latin1");
  expect(readRegistries(caller)).toMatchObject({ warnings: [], registries: [{ url: "https://a.test/x/" }] });
});
