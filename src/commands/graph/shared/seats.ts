// The flags that choose a graph's seats, and what a terminal can do about a missing login or connection.

import { resolve } from "node:path";
import type { HubServer } from "../../../api/hub.ts";
import { ACCOUNT_ID, DEFAULT_ACCOUNT } from "../../../api/logins.ts";
import { answerTo, canAsk } from "../../../cli/ask.ts";
import type { Flags, FlagValues } from "../../../cli/flags.ts";
import { status } from "../../../cli/progress.ts";
import type { Client } from "../../../client/client.ts";
import { addConnection } from "../../../client/hub.ts";
import { parseSeat } from "../../../formats/graph/seat.ts";
import type { SeatHelp, SeatOptions } from "../../../graph/seats.ts";
import { PROFILE_FLAGS } from "../../shared/profile.ts";
import { signIn } from "../../shared/sign-in.ts";

export const SEAT_FLAGS = {
  seat: { type: "string", value: "seat", description: "Use harness/model@effort for every node" },
  seatAccount: {
    type: "string",
    value: "account",
    format: ACCOUNT_ID,
    conflicts: ["seatCommand"],
    description: "Use the login that `tangle login` keeps under this account",
  },
  seatCommand: {
    type: "string",
    value: "program",
    description: "A program that prints the account id; the coding agent is its first argument",
  },
  seatCredential: {
    type: "string",
    value: "credential",
    needs: "seatCommand",
    description: "A name to pass to the seat command after the coding agent",
  },
  secret: { ...PROFILE_FLAGS.secret, description: "Let the nodes' profiles use this stored secret" },
} as const satisfies Flags;

/** Holds only what was given, so that it can be laid over a resumed run's own. */
export function seatOptions(flags: Partial<FlagValues<typeof SEAT_FLAGS>>): SeatOptions {
  const { seat, seatAccount: account, seatCommand: command, seatCredential: credential, secret = [] } = flags;
  return {
    ...(seat !== undefined && { seat: parseSeat(seat) }),
    ...(account !== undefined && { account, command: undefined }),
    // A run may be resumed from another folder.
    ...(command !== undefined && { command: command.includes("/") ? resolve(command) : command, account: undefined }),
    ...(credential !== undefined && { credential }),
    ...(secret.length > 0 && { secrets: secret }),
  };
}

const wordsOf = (line: string): string[] =>
  [...line.matchAll(/"([^"]*)"|'([^']*)'|\S+/g)].map(([word, double, single]) => double ?? single ?? word);

async function askForServer(provider: string, signal: AbortSignal | undefined): Promise<HubServer> {
  const { password, text } = await import("@clack/prompts");
  const terminal = { output: process.stderr, signal };
  const typed = await answerTo(
    text({
      message: `This graph needs ${provider}. Give the command or URL of its MCP server`,
      validate: (value) => (value?.trim() ? undefined : "Type one, or press Ctrl-C"),
      ...terminal,
    }),
  );
  if (/^\s*https?:\/\//i.test(typed)) {
    const token = await answerTo(password({ message: "Its bearer token, if it takes one", ...terminal }));
    return { transport: "http", url: typed.trim(), headers: token ? { Authorization: `Bearer ${token.trim()}` } : {} };
  }
  const names = await answerTo(
    text({
      message: "The names of your variables that it needs, if any",
      validate: (value) => wordsOf(value ?? "").flatMap((name) => (name in process.env ? [] : `${name} is not set`))[0],
      ...terminal,
    }),
  );
  const env = Object.fromEntries(wordsOf(names ?? "").map((name) => [name, process.env[name] ?? ""]));
  return { transport: "stdio", command: wordsOf(typed), cwd: process.cwd(), env };
}

export function terminalHelp(client: Client, { json }: { json: boolean }): SeatHelp {
  const warn = (message: string): void => status.warn(message);
  if (json || !canAsk()) return { warn };
  return {
    warn,
    async login(harness, account = DEFAULT_ACCOUNT) {
      status.info(`${harness} needs you to sign in${account === DEFAULT_ACCOUNT ? "" : ` as ${account}`}`);
      await signIn(client, { harness, account }, { json });
      status.success("Signed in");
    },
    async connect(name) {
      await addConnection(client, { name, server: await askForServer(name, client.signal) });
      status.success(`Connected ${name}`);
    },
  };
}
