// What every harness must do, as the real pinned executable in a real sandbox. Only the model is scripted.
import { beforeAll, describe, expect, test } from "bun:test";
import { useWorld } from "../drivers/contract.ts";
import { shellThenSay } from "../support/scripted-model.ts";
import { createWorld, processesWith, REAL_KEY, uniqueSeconds, until } from "../support/world.ts";

const NO_WAIT = { "retry-after": "0" };

const MODELS = {
  codex: "gpt-5.5",
  gemini: "gemini-3.8-flash",
  hermes: "openai/gpt-4.1",
  qwen: "openai/gpt-4.1",
  cline: "openai/gpt-4.1",
};

export const agentContract = (harness: string, makeWorld = createWorld) =>
  describe(harness, () => {
    const current = useWorld(makeWorld);
    const model = MODELS[harness] ?? "claude-sonnet-4-6";
    let box: string;
    beforeAll(async () => {
      box = await current().create("--from", await current().repo(), "--backend", harness, "--backend-model", model);
    });

    const prompt = (text: string, flags: string[] = [], env = {}) =>
      current().tangle(["agent", "prompt", box, "-", "--json", ...flags], { stdin: text, env });
    const requestsDuring = async <T>(work: Promise<T>) => {
      const before = current().model.requests.length;
      return { run: await work, requests: current().model.requests.slice(before) };
    };

    test("calls a tool, streams its text, and reports the usage that the model served", async () => {
      const world = current();
      world.model.setScript(
        shellThenSay(["echo made > made.txt; env | grep -e ^PATH= -e KEY"], "All of the work is done."),
      );
      const { json, stderr } = await prompt("Make a file", ["--stream"]);
      expect(json).toMatchObject({ success: true, status: "success", response: "All of the work is done.", harness });
      expect(json.toolInvocations).toMatchObject([{ status: "completed", output: expect.stringContaining("PATH=") }]);
      expect(json.toolInvocations[0].output).not.toContain(REAL_KEY);
      expect(stderr).toMatch(/echo made > made\.txt[\s\S]*All of the work is done\./);
      expect(json.usage).toEqual(world.model.served);
      expect(json.tokenUsage).toEqual(world.model.served);
      expect(json.costUsd).toBeGreaterThan(0);
      expect(await world.exec(box, "git status --short")).toBe("?? made.txt\n");
    });

    test("continues a session with its system prompt, even after a stop, counting only the new turn", async () => {
      const world = current();
      world.model.setScript((turn) => ({ text: `Heard: ${turn.userTexts.map((text) => text.trim()).join(" + ")}` }));
      const { sessionId } = (await prompt("one", ["--system-prompt", "You are a heron."])).json;
      await world.ok(["sandbox", "stop", box]);
      const before = world.model.served.totalTokens;
      const { run, requests } = await requestsDuring(prompt("two", ["--session", sessionId]));
      expect(run.json).toMatchObject({ success: true, sessionId, response: "Heard: one + two" });
      expect(run.json.usage.totalTokens).toBe(world.model.served.totalTokens - before);
      expect(requests.at(-1)?.raw).toContain("You are a heron.");
    });

    test.each(makeWorld === createWorld ? ["-", "@", "/"] : ["/"])(
      "gives the model the whole of a 150,000-byte prompt starting with %s",
      async (first) => {
        const text = `${first}help ${'a "quoted" $word é '.repeat(7500)}the end`;
        expect(Buffer.byteLength(text)).toBeGreaterThan(150_000);
        current().model.setScript((turn) => ({ text: turn.prompt.includes(text) ? "whole" : "damaged" }));
        expect((await prompt(text)).json.response).toBe("whole");
      },
    );

    test("a bad key ends the turn at the first refusal, with exit 77", async () => {
      const { run, requests } = await requestsDuring(
        prompt("Hi", [], { ANTHROPIC_API_KEY: "bad", OPENAI_API_KEY: "bad", GEMINI_API_KEY: "bad" }),
      );
      expect([run.exitCode, run.json.errorCode, run.json.fix.command]).toEqual([
        77,
        "PROVIDER_AUTH",
        expect.stringContaining("_API_KEY"),
      ]);
      expect(requests).toHaveLength(1);
    });

    test("a passing 429 and 500 are ridden out, with warnings", async () => {
      const failures = [429, 500];
      current().model.setScript(() =>
        failures.length ? { status: failures.shift() ?? 0, headers: NO_WAIT } : { text: "Made it." },
      );
      expect((await prompt("Hi")).json).toMatchObject({ success: true, response: "Made it.", warnings: { length: 2 } });
    });

    test("a refused request fails the turn, whatever the agent's exit code", async () => {
      current().model.setScript(() => ({ status: 400, body: { error: { message: "Too spicy" } } }));
      const run = await prompt("Hi");
      expect([run.exitCode, run.json.errorCode, run.json.error]).toEqual([
        1,
        "AGENT_FAILED",
        expect.stringContaining("Too spicy"),
      ]);
    });

    test("a timeout ends the turn and its model call, at an unknown cost", async () => {
      current().model.setScript(() => ({ hang: true }));
      const { run, requests } = await requestsDuring(prompt("Hi", ["--timeout", "8000"]));
      expect([run.exitCode, run.json.errorCode]).toEqual([1, "TIMEOUT"]);
      // A slow machine may not have got as far as the model, and then nothing was spent.
      expect(run.json.costUsd).toBe(requests.length > 0 ? null : 0);
    });

    test("Ctrl-C ends the agent and its tool, and the session can be continued", async () => {
      const world = current();
      const seconds = uniqueSeconds();
      world.model.setScript((turn) =>
        turn.prompt.includes("Go on")
          ? { text: "Went on." }
          : { shell: `sh -c 'nap=sleep; $nap ${seconds}; touch late'` },
      );
      const running = world.start(["agent", "prompt", box, "Take a nap", "--json"]);
      await until(() => processesWith(`sleep ${seconds}`).length > 0);
      running.child.kill("SIGINT");
      const { exitCode, json } = await running.finished;
      expect([exitCode, json.errorCode]).toEqual([130, "CANCELLED"]);
      expect(processesWith(`sleep ${seconds}`)).toEqual([]);
      expect(await world.exec(box, "ls")).not.toContain("late");
      expect((await prompt("Go on", ["--session", json.sessionId])).json.response).toBe("Went on.");
    });
  });
