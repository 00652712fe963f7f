// An agent that asks a question with nobody there.
import { expect, test } from "bun:test";
import { useWorld } from "../drivers/contract.ts";
import { createWorld } from "../support/world.ts";

const current = useWorld(createWorld);

const options = ["Red", "Blue"].map((label) => ({ label, description: label }));
const ASK = {
  tool: "AskUserQuestion",
  input: { questions: [{ question: "Which colour?", header: "Colour", options, multiSelect: false }] },
};

test.each(["claude-code", "kimi-code"])("%s ends its turn at once, and goes on with the answer", async (harness) => {
  const world = current();
  const box = await world.create("--backend", harness, "--backend-model", "claude-sonnet-4-6");
  world.model.setScript((turn) => {
    if (turn.prompt.includes("Blue")) return { text: `Heard: ${turn.userTexts.join(" + ")}` };
    return turn.toolResults.length === 0 ? ASK : { hang: true };
  });
  const { exitCode, json } = await world.tangle(["agent", "prompt", box, "Paint it", "--json", "--timeout", "20000"]);
  expect([exitCode, json]).toMatchObject([
    1,
    { success: false, status: "awaiting_question", errorCode: "AWAITING_QUESTION" },
  ]);
  expect(json.question.title).toMatch(/Which colour\?.*Red.*Blue/s);
  expect(json.nextStep).toContain("--interactive");
  expect(json.fix.command).toBe(`tangle agent prompt ${box} '<answer>' --session ${json.sessionId}`);
  const answered = await world.ok(["agent", "prompt", box, "Blue", "--session", json.sessionId, "--json"]);
  expect(answered.json.response).toMatch(/Paint it.*Blue/s);
});
