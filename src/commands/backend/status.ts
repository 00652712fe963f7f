import { fields } from "../../cli/format.ts";
import { oneLine } from "../../cli/sanitise.ts";
import { call } from "../../client/call.ts";
import { locateRuntime } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";

export default clientCommand({
  details:
    "The agent and model are those that a prompt with no flags would get. The version is the agent's own answer, inside the sandbox.",
  args: { box: BOX },
  examples: ["tangle backend status my-box"],
  async run({ args, client, style }) {
    const params = await locateRuntime(client, args.box);
    const backend = await call(client, "GET /v1/sandboxes/{id}/runtime/backend", { params });
    const { status, type, version, provider, model, profile, sessions = [], error } = backend;
    const running = sessions.map(({ sessionId, harness, mode }) => `${sessionId} (${harness}, ${mode})`);
    const facts = {
      Status: (status === "unavailable" ? style.red : style.green)(oneLine(status ?? "")),
      Problem: oneLine(error ?? ""),
      Agent: oneLine([type, version].filter(Boolean).join(" ")),
      Model: oneLine(model ?? (provider ? "the agent's own default" : "")),
      Provider: oneLine(provider ?? ""),
      Profile: oneLine(profile ?? ""),
      Running: oneLine(running.join(", ") || "no sessions"),
    };
    return { data: backend, text: fields(facts, style.dim) };
  },
});
