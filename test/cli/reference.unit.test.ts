import { expect, test } from "bun:test";
import { REFERENCE_PATH, renderReference } from "../../scripts/write-reference.ts";
import { commandsUnder } from "../../src/cli/command.ts";
import { root } from "../../src/commands/index.ts";
import { parseDocumentedLine } from "./command-line.ts";

test("docs/commands.md is what `bun scripts/write-reference.ts` writes", async () => {
  expect(await Bun.file(REFERENCE_PATH).text()).toBe(await renderReference());
});

for (const { path, load } of commandsUnder(root)) {
  if (/^(process|preview) (ls|rm)$/.test(path.join(" "))) continue; // Other names, with the same examples.
  test(`the examples of ${path.join(" ")} parse as that command`, async () => {
    const { examples } = (await load()).spec;
    expect(examples).not.toBeEmpty();
    for (const example of examples) expect(await parseDocumentedLine(example)).toMatchObject({ action: "run", path });
  });
}

test.each(root.examples)("%s parses", async (example) => {
  expect((await parseDocumentedLine(example)).path).not.toBeEmpty();
});
