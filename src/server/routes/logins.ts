import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { Hono } from "hono/tiny";
import * as v from "valibot";
import type { LoginCommand, LoginSummary } from "../../api/logins.ts";
import { AccountId } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import { HARNESS_IDS } from "../../base/names.ts";
import { searchPath } from "../../drivers/tool-variables.ts";
import { loginCommand } from "../../engine/logins/failures.ts";
import { accountFolder, findLogins, tokenFile } from "../../engine/logins/find.ts";
import { notInstalled } from "../../engine/turns/installed-agents.ts";
import { HARNESSES } from "../../harnesses/registry.ts";
import { type Routes, readBody } from "../http.ts";

const Account = v.object({ harness: v.picklist(HARNESS_IDS), account: AccountId });
// Checked by hand, as a schema's message would quote it.
const Signed = v.object({ ...Account.entries, token: v.optional(v.string()) });

function prepareFolder(home: string, { harness, account }: v.InferOutput<typeof Account>): string {
  const folder = accountFolder(home, harness, account);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  return folder;
}

/** These act on the engine's own machine, for the user who sits at it. */
export const loginRoutes = new Hono<Routes>()
  .post("/v1/logins/command", async (call) => {
    const { home, caller } = call.var.context;
    const wanted = await readBody(call, Account);
    const harness = HARNESSES[wanted.harness];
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
    return call.json({ argv: [program, ...args], env, hint } satisfies LoginCommand);
  })
  .post("/v1/logins", async (call) => {
    const { context } = call.var;
    const { token, ...wanted } = await readBody(call, Signed);
    const harness = HARNESSES[wanted.harness];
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
    return call.json({ ...wanted, providers: logins.map(({ vendor }) => vendor.provider) } satisfies LoginSummary);
  });
