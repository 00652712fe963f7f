import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { PORTABLE_TOOLS } from "../../src/channel/hook-policy.ts";
import { Fit } from "../../src/engine/profiles/fit.ts";
import { planProfile } from "../../src/engine/profiles/plan.ts";
import { Redactor } from "../../src/engine/profiles/redact.ts";
import { readRestrictions } from "../../src/engine/profiles/rules.ts";
import { findDeny } from "../../src/guest/hook-runner/rules.ts";
import { FEATURES } from "../../src/harnesses/harness.ts";
import { withNameAndDescription } from "../../src/harnesses/profile.ts";
import { HARNESSES } from "../../src/harnesses/registry.ts";
import { ROOT } from "../support/world.ts";

function allows(profile, tool, input) {
  const { opencode } = HARNESSES;
  const { ruleLists } = readRestrictions(profile, new Fit(opencode));
  const policy = {
    workspace: "/workspace",
    tools: opencode.profile.tools,
    unprefixedServers: ["my-wiki"],
    ruleLists,
    hooks: [],
  };
  return findDeny(policy, tool, input) === undefined;
}

test("each command of a shell line is judged, and only a narrower allow is an exception", () => {
  const runs = (bash) => (command) => allows({ permissions: { bash } }, "bash", { command });
  const removals = [
    "rm",
    "rm  -r a",
    "ls && rm a",
    "echo $(rm a)",
    'echo "x `rm a`"',
    "A=1 rm a",
    "if true; then rm a; fi",
    "ls\nrm a",
  ];
  expect(removals.filter(runs({ "rm *": "deny", "*": "allow" }))).toEqual([]);
  const harmless = ["rmdir a", "echo 'a; rm b'", 'echo "a; rm b"'];
  expect(harmless.filter(runs({ "rm *": "deny" }))).toEqual(harmless);
  const onlyGit = runs({ "git *": "allow", "*": "deny", "*push*": "deny" });
  expect(["git log 2>&1", 'git commit -m "a; b"', "git log | sh", "git push", "ls"].map(onlyGit)).toEqual([
    true,
    true,
    false,
    false,
    false,
  ]);
});

test("a path is judged however it is spelled, and an unreadable call is refused", () => {
  const profile = { permissions: { edit: { "**/.env": "deny", "src/*": "deny", "src/*.md": "allow" } } };
  const writes = (filePath) => allows(profile, "write", { filePath });
  expect([".env", "a/.env", "/workspace/src/a.ts", "b/../src/a.ts", undefined].filter(writes)).toEqual([]);
  expect(["src/a.md", "env"].map(writes)).toEqual([true, true]);
  expect(allows(profile, "apply_patch", { patchText: "*** Update File: a\n*** Move to: src/a" })).toBe(false);
});

test("a switch that is off stays off, and MCP tools have one name everywhere", () => {
  expect(allows({ tools: { Bash: false }, permissions: { bash: { "ls*": "allow" } } }, "bash", { command: "ls" })).toBe(
    false,
  );
  const tools = { "*": false, "mcp__my-wiki__*": true, "mcp__my-wiki__drop": false };
  expect(["my-wiki_get", "my-wiki_drop", "read"].map((tool) => allows({ tools }, tool, {}))).toEqual([
    true,
    false,
    false,
  ]);
});

test("a harness with no support names what it leaves out, and refuses a deny", () => {
  const seat = { harness: { id: "bare" }, provider: { name: "anthropic" } };
  const profile = {
    prompt: { systemPrompt: "a", instructions: ["b"] },
    mcp: { wiki: { command: "x" } },
    permissions: { bash: "allow" },
  };
  expect(planProfile(profile, seat).warnings).toEqual([
    "bare runs without these parts of the profile: prompt.instructions, mcp.wiki",
  ]);
  expect(() => planProfile({ tools: { bash: false } }, seat)).toThrow("cannot enforce the profile's tools.bash");
});

test("front matter is completed, not replaced", () => {
  expect(withNameAndDescription("pdf", "# A: b\nText")).toBe(
    '---\nname: "pdf"\ndescription: "A: b"\n---\n# A: b\nText',
  );
  expect(withNameAndDescription("pdf", "---\r\ndescription: Mine\r\n---\r\nText")).toBe(
    '---\nname: "pdf"\ndescription: Mine\r\n---\nText',
  );
});

test("a secret is masked wherever the stream cuts it", () => {
  const text = "a hush-hush b hush";
  for (let cut = 0; cut <= text.length; cut++) {
    const redactor = new Redactor({ key: "hush-hush" });
    const events = [
      ...[text.slice(0, cut), text.slice(cut)].map((delta) => ({ type: "text", delta })),
      { type: "end" },
    ];
    expect(
      events
        .flatMap((event) => redactor.events(event))
        .map(({ delta }) => delta)
        .join(""),
    ).toBe("a [secret] b hush");
  }
});

test("the manual's tables are what the harnesses declare", () => {
  const supports = Object.values(HARNESSES).filter(({ profile }) => profile && !profile.takesOnlyTextAndServers);
  const row = (name, cell) => `| ${name} | ${supports.map(({ profile, id }) => cell(profile, id)).join(" | ")} |`;
  const rows = [
    row("Field", (_, id) => id),
    ...FEATURES.map((feature) => row(`\`${feature}\``, ({ features }) => (features.includes(feature) ? "yes" : "no"))),
    ...["none", "minimal", "low", "medium", "high", "xhigh", "ultracode"].map((effort) =>
      row(`effort \`${effort}\``, ({ efforts }) => efforts[effort] ?? "no"),
    ),
    ...PORTABLE_TOOLS.map((tool) =>
      row(`\`${tool}\``, ({ tools }) => (tools[tool] ? tools[tool].join(", ") || "has none" : "refused")),
    ),
    row("others", ({ otherTools }) => otherTools.join(", ") || "has none"),
  ];
  const lines = readFileSync(join(ROOT, "docs/profile-effects.md"), "utf8").split("\n");
  expect(rows.filter((line) => !lines.includes(line))).toEqual([]);
});
