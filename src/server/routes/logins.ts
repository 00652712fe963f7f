import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import type { Account, LOGIN_ROUTES } from "../../api/backend.ts";
import { TangleError } from "../../base/errors.ts";
import { searchPath } from "../../drivers/tool-variables.ts";
import { loginCommand } from "../../engine/logins/failures.ts";
import { accountFolder, findLogins, tokenFile } from "../../engine/logins/find.ts";
import { notInstalled } from "../../engine/turns/installed-agents.ts";
import { HARNESSES } from "../../harnesses/registry.ts";
import type { Handlers } from "../handlers.ts";

function prepareFolder(home: string, { harness, account }: Account): string {
  const folder = accountFolder(home, harness, account);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  return folder;
}

/** These act on the engine's own machine, for the user who sits at it. */
export const loginHandlers: Handlers<typeof LOGIN_ROUTES> = {
  "POST /v1/logins/command"({ context: { home, caller }, body: wanted }) {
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
    return { argv: [program, ...args], env, hint };
  },
  "POST /v1/logins"({ context, body: { token, ...wanted } }) {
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
    return { ...wanted, providers: logins.map(({ vendor }) => vendor.provider) };
  },
};
