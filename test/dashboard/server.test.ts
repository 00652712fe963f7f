// The same page on `tangle serve`, by key.
import { expect, test } from "bun:test";
import { startServer } from "../server/support.ts";
import { openBrowser } from "../support/browser.ts";
import { shellThenSay } from "../support/scripted-model.ts";
import { controlsOf, faultsOf } from "./support.ts";

test("a user signs in, prompts and follows up, sees only their own runs, and has no local actions", async () => {
  await using server = await startServer();
  await using browser = await openBrowser();
  const { page } = browser;
  const ui = controlsOf(page);
  const [alice, bob] = [await server.client("alice"), await server.createKey("bob")];
  async function signIn(key: string) {
    await page.getByLabel("Your key").fill(key);
    await ui.click("Sign in");
  }
  await page.goto(server.url);
  await signIn("wrong");
  await ui.see("does not know that key");
  expect(await faultsOf(page)).toEqual([]);
  await signIn(alice.key);

  server.model.setScript(shellThenSay(["echo one >> notes"], ({ userTexts }) => `Turn ${userTexts.length}.`));
  await ui.click("New prompt");
  await page.getByLabel("Task").fill("Take notes");
  await page.getByRole("dialog").getByLabel("Agent").fill("pi");
  await ui.confirm("Start");
  await ui.state("completed");
  await ui.see("notes", ".file");
  expect(await ui.texts(".actions button")).toEqual(["Terminal"]);
  await page.getByLabel("Follow-up").fill("More");
  await ui.click("Send");
  await ui.see("Turn 2.");
  await ui.see("+2", ".toolbar");
  await ui.state("completed");
  await ui.follow("Earlier turn");
  await ui.see("A follow-up goes on from", ".composer");
  await ui.follow("latest turn");
  await ui.see("Turn 2.");
  expect(await ui.texts(".composer .note")).toEqual([]);
  const body = { command: "undo", runId: "x" };
  expect((await server.call("POST /local/command", { key: alice.key, body })).status).toBe(404);

  const hers = page.url();
  await ui.click("Sign out");
  await signIn(bob.key);
  await ui.see("There is no run");
  await server.world.ok(["serve", "keys", "revoke", bob.keyId]);
  await page.reload();
  await page.getByLabel("Your key").waitFor();

  // `tangle ui` on her own machine reaches the same runs, and can apply them there.
  const cwd = await alice.repo();
  const { runId } = (await alice.ok(["agent", "prompt", "Go", "--from", ".", "--harness", "pi", "--json"], { cwd }))
    .json;
  const { url } = (await alice.ok(["ui", "--no-open", "--json"])).json;
  await using _stop = { [Symbol.asyncDispose]: async () => void (await alice.ok(["ui", "stop"])) };
  await page.goto(url);
  await page.locator(`a[href="${new URL(hers).pathname}"]`).waitFor();
  await page.locator(`a[href$="${runId}"]`).click();
  await ui.click("Apply");
  await ui.confirm("Apply");
  await ui.closed();
  expect(await alice.sh("cat notes", cwd)).toBe("one\n");
});
