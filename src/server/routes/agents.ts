import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import type { Account, McpServerStatus } from "../../api/backend.ts";
import { TangleError } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import { DEFAULTS } from "../../base/names.ts";
import { searchPath } from "../../drivers/tool-variables.ts";
import { backendStatus, configureBackend, restartBackend } from "../../engine/backend/backend.ts";
import { verifyChanges } from "../../engine/checks/verify.ts";
import type { Context } from "../../engine/engine.ts";
import { loginCommand } from "../../engine/logins/failures.ts";
import { accountFolder, findLogins, tokenFile } from "../../engine/logins/find.ts";
import { findSandbox } from "../../engine/sandboxes/records.ts";
import { findChanges } from "../../engine/store/changes.ts";
import type { SandboxRecord } from "../../engine/store/store.ts";
import { notInstalled } from "../../engine/turns/installed-agents.ts";
import { previewBackend } from "../../engine/turns/preview.ts";
import type { Harness } from "../../harnesses/harness.ts";
import type { LoginMethod } from "../../harnesses/login.ts";
import { HARNESSES } from "../../harnesses/registry.ts";
import type { Handlers } from "../handlers.ts";
import { progressTo, sendEach } from "../http.ts";

async function tryMcpServers(
  context: Context,
  sandbox: SandboxRecord,
  probe: { secrets?: Record<string, string>; timeoutMs: number },
): Promise<{ servers: McpServerStatus[] }> {
  const { mcpStatus } = await import("../../engine/backend/mcp-status.ts");
  return { servers: await mcpStatus(context, sandbox, probe) };
}

function withLoginMethod({ harness: id }: Account): Harness & { login: LoginMethod } {
  const harness = Object.values(HARNESSES).find((one) => one.id === id);
  if (harness?.login) return { ...harness, login: harness.login };
  throw new TangleError("UNSUPPORTED", `${id}'s own login cannot be used`, { nextStep: "Give it a model key." });
}

function prepareFolder(home: string, { harness, account }: Account): string {
  const folder = accountFolder(home, harness, account);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  return folder;
}

export const agentHandlers: Handlers<"Agents"> = {
  async "POST /v1/sandboxes/{id}/runtime/agents/run/stream"({ context, sandbox, headers, body }) {
    const executionId = headers["x-execution-id"] ?? newId("exe");
    return sendEach(await context.turns.run(context, sandbox, body, executionId));
  },
  async "POST /v1/sandboxes/{id}/runtime/agents/run/cancel"({ context, sandbox, body }) {
    return { cancelled: await context.turns.cancel(sandbox.id, "you stopped it", body.executionId) };
  },
  "POST /v1/changes/{id}/verify"({ context, params, body }) {
    const { sandboxId, changes } = findChanges(context, params.id);
    return verifyChanges(context, findSandbox(context, sandboxId).template, changes, body);
  },
  "POST /v1/verify"({ context, body }) {
    return async (emit) => {
      const { recheck } = await import("../../engine/checks/recheck.ts");
      await emit({ event: "verified", data: await recheck(context, body, progressTo(emit)) });
    };
  },
  "POST /v1/verify/task"({ context, body }) {
    return async (emit) => {
      const { proveTask } = await import("../../engine/checks/prove.ts");
      await emit({ event: "proved", data: await proveTask(context, body, progressTo(emit)) });
    };
  },
  "GET /v1/backends": () => ({
    backends: Object.values(HARNESSES).map(({ id, executable, apis }) => ({
      type: id,
      name: id,
      description: `Runs ${executable}`,
      capabilities: { streaming: true, sessions: true, modelApis: [...apis] },
    })),
  }),
  "POST /v1/backends/select": ({ context, body }) => previewBackend(context, body),
  "GET /v1/sandboxes/{id}/runtime/backend": ({ context, sandbox }) => backendStatus(context, sandbox),
  async "POST /v1/sandboxes/{id}/runtime/backend/configure"({ context, sandbox, body }) {
    if (body.model) await configureBackend(context, sandbox, body.model);
    return { success: true };
  },
  "GET /v1/sandboxes/{id}/runtime/backend/mcp": ({ context, sandbox }) =>
    tryMcpServers(context, sandbox, { timeoutMs: DEFAULTS.mcpTimeoutMs }),
  "POST /v1/sandboxes/{id}/runtime/backend/mcp": ({ context, sandbox, body }) => tryMcpServers(context, sandbox, body),
  async "POST /v1/sandboxes/{id}/runtime/backend/restart"({ context, sandbox }) {
    return { success: true, ended: await restartBackend(context, sandbox) };
  },
  "POST /v1/logins/command"({ context: { home, caller }, body: wanted }) {
    const harness = withLoginMethod(wanted);
    const { args, hint, variable, usesKeychain, token } = harness.login;
    if (usesKeychain && process.platform === "darwin") {
      throw new TangleError("UNSUPPORTED", `On macOS ${harness.id} keeps its login in the keychain`, {
        nextStep: `Get a token from ${token?.source}, and keep that.`,
        fix: `${loginCommand(wanted)} --token`,
      });
    }
    const program = Bun.which(harness.executable, { PATH: searchPath(caller).join(":") });
    if (!program) throw notInstalled([harness], { where: "on your PATH" });
    const env = { [variable]: prepareFolder(home, wanted) };
    return { argv: [program, ...args], env, hint };
  },
  "POST /v1/logins"({ context, body: { token, ...wanted } }) {
    const harness = withLoginMethod(wanted);
    if (token !== undefined && !harness.login.token) {
      throw new TangleError("UNSUPPORTED", `${harness.id} takes no --token`, { fix: loginCommand(wanted) });
    }
    if (token !== undefined && !/^[\x21-\x7e]{8,8192}$/.test(token)) {
      throw new TangleError("VALIDATION_ERROR", "That is not a token", {
        nextStep: `Give the one line from ${harness.login.token?.source}, with nothing around it.`,
      });
    }
    const file = tokenFile(prepareFolder(context.home, wanted));
    if (token) writeFileSync(file, token, { mode: 0o600, flush: true });
    const logins = findLogins(harness, context, wanted.account).filter(({ source }) => (source === file) === !!token);
    if (logins.length === 0) {
      throw new TangleError("CREDENTIALS_MISSING", `${harness.id} saved no subscription login`, {
        nextStep: "Sign in with an account. An API key belongs in its variable, where it stays out of sandboxes.",
        fix: loginCommand(wanted),
      });
    }
    // An older token would come before the new login.
    if (!token) rmSync(file, { force: true });
    return { ...wanted, providers: logins.map(({ vendor }) => vendor.provider) };
  },
};
