// A stand-in for `braid rpc` that refuses whatever the protocol does not allow. It is not Braid.
// BRAID_STAND_IN picks a way to misbehave, and BRAID_LOG is where it writes what it was given.
import { spawn } from "node:child_process";
import { appendFileSync, existsSync } from "node:fs";
import { createInterface } from "node:readline";

const MAX_LINE_BYTES = 5 * 1024 * 1024;
const KEYS = ["version", "requestId", "command", "params", "operationId"];
const PARAMS = { initialize: ["workspace"], get_state: [], send: ["text"], shutdown: ["mode"] };
const { BRAID_STAND_IN: mode, BRAID_LOG: log, BRAID_SLEEP: seconds } = process.env;
const args = process.argv.slice(2);

const note = (entry) => log && appendFileSync(log, `${JSON.stringify(entry)}\n`);
const reply = (fields) => process.stdout.write(`${JSON.stringify({ version: 1, revision: 1, ...fields })}\n`);

if (args.length !== 3 || args[0] !== "rpc" || args[1] !== "--profile") process.exit(2);
note({ args, env: process.env });

let phase = "new";
const seen = new Set();

function faultIn(request) {
  const { version, requestId, command, params = {}, operationId } = request;
  if (version !== 1 || typeof requestId !== "string" || seen.has(requestId) || !PARAMS[command])
    return "INVALID_REQUEST";
  const within = (object, keys) => Object.keys(object).every((key) => keys.includes(key));
  if (!within(request, KEYS) || !within(params, PARAMS[command])) return "UNKNOWN_KEY";
  if (/send|shutdown/.test(command) && typeof operationId !== "string") return "OPERATION_ID_REQUIRED";
  if (phase !== (command === "initialize" ? "new" : "ready")) return "WRONG_ORDER";
  if (command === "initialize" && !existsSync(params.workspace)) return "INVALID_PARAMS";
  if (command === "send" && (typeof params.text !== "string" || !params.text)) return "INVALID_PARAMS";
  if (command === "send" && mode === "refuse") return "NO_CONNECTION";
}

function send({ requestId, operationId }) {
  const state = (status, text, error) => {
    const runs = [
      { id: "old", operationId: "op-old", status: "completed" },
      { id: "new", operationId, status, error },
    ];
    const messages = [
      { role: "assistant", runId: "old", text: "An earlier conversation" },
      { role: "user", runId: "new", text: "The question" },
      { role: "assistant", runId: "new", text },
    ];
    reply({ type: "state", requestId, state: { runs, messages, lastError: null } });
  };
  phase = "busy";
  state("streaming", "Half of");
  reply({ type: "event", sequence: 1, event: { kind: "run.text.delta" } });
  if (mode === "crash") {
    console.error("The database is locked");
    process.exit(3);
  }
  if (mode === "hang") {
    process.on("SIGTERM", () => {});
    spawn("sleep", [seconds], { detached: true, stdio: "ignore" });
    return;
  }
  setTimeout(() => {
    phase = "ready";
    if (mode === "fail") state("failed", "", "The model is overloaded");
    else state("completed", "The loop \x1b]0;title\x07never changed a file.");
  }, 20);
}

for await (const line of createInterface({ input: process.stdin })) {
  const refuse = (code, requestId) => reply({ type: "error", requestId, code, message: "Refused", retryable: false });
  if (Buffer.byteLength(line) > MAX_LINE_BYTES) {
    refuse("LINE_TOO_LONG");
    continue;
  }
  const request = JSON.parse(line);
  const { requestId, command } = request;
  const fault = faultIn(request);
  note({ ...request, fault });
  seen.add(requestId);
  if (fault) refuse(fault, requestId);
  else if (command === "get_state") {
    const view = { profileName: "reviewer", runner: "pi", model: "some/model", connection: "local" };
    reply({ type: "state", requestId, state: { runs: [], messages: [] }, view });
  } else {
    reply({ type: "ack", requestId });
    phase = command === "shutdown" ? "closed" : "ready";
    if (command === "initialize") reply({ type: "state", requestId, state: { runs: [], messages: [] } });
    if (command === "send") send(request);
  }
}
