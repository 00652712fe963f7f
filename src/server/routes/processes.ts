import {
  findProcess,
  listProcesses,
  signalNamed,
  signalProcess,
  spawnProcess,
} from "../../engine/processes/processes.ts";
import type { Handlers } from "../handlers.ts";
import { sendEach, succeed } from "../http.ts";

export const processHandlers: Handlers<"Processes"> = {
  async "POST /v1/sandboxes/{id}/runtime/process/spawn"({ context, sandbox, body }) {
    return succeed(await spawnProcess(context, sandbox, body));
  },
  "GET /v1/sandboxes/{id}/runtime/process": ({ sandbox }) => succeed(listProcesses(sandbox)),
  "GET /v1/sandboxes/{id}/runtime/process/{pid}": ({ sandbox, params }) =>
    succeed(findProcess(sandbox, params.pid).info),
  async "DELETE /v1/sandboxes/{id}/runtime/process/{pid}"({ sandbox, params, query }) {
    const [signal, process] = [signalNamed(query.signal), findProcess(sandbox, params.pid)];
    const killed = await signalProcess(process, signal, query.tree);
    return succeed({ pid: process.info.pid, signal, tree: query.tree || undefined, killed });
  },
  "GET /v1/sandboxes/{id}/runtime/process/{pid}/logs": ({ context, sandbox, params }) =>
    sendEach(findProcess(sandbox, params.pid).log.follow(context.signal)),
};
