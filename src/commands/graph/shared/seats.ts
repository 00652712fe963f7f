// The seat flags, and checking before a run that each node has its agent, login, secrets and connections.

import { resolve } from "node:path";
import { CONNECTION_NAME, type HubServer } from "../../../api/hub.ts";
import { ACCOUNT_ID, DEFAULT_ACCOUNT } from "../../../api/logins.ts";
import { TangleError } from "../../../base/errors.ts";
import { definedIn } from "../../../base/fields.ts";
import { shellQuote } from "../../../base/shell.ts";
import { answerTo, canAsk } from "../../../cli/ask.ts";
import { type Flags, type FlagValues, flag } from "../../../cli/flags.ts";
import { status } from "../../../cli/progress.ts";
import type { Client } from "../../../client/client.ts";
import { addConnection, checkGrants, listConnections } from "../../../client/hub.ts";
import { selectBackend } from "../../../client/prompt.ts";
import type { AgentNode, GraphNode } from "../../../formats/graph/graph.ts";
import { parseSeat } from "../../../formats/graph/seat.ts";
import { secretKeysOf } from "../../../formats/profile/secret-keys.ts";
import type { SeatOptions, Shell } from "../../../graph/run/request.ts";
import type { SeatRequest, SeatServices } from "../../../graph/seats/resolver.ts";
import { askForAccount, findSeats, type SeatPool } from "../../../graph/seats/seats.ts";
import { PROFILE_FLAGS, secretsFor } from "../../shared/profile.ts";
import { signIn } from "../../shared/sign-in.ts";

/** With `mayAsk`, the terminal is asked for one that is missing. */
async function requireConnections(client: Client, nodes: AgentNode[], mayAsk: boolean): Promise<void> {
  const needed = new Set(nodes.flatMap(({ needs = [] }) => needs));
  const known = needed.size > 0 ? await listConnections(client) : [];
  const missing = [...needed].filter((name) => !known.some(({ id, providerId }) => [id, providerId].includes(name)));
  if (missing.length > 0 && !(mayAsk && missing.every((name) => CONNECTION_NAME.pattern.test(name)))) {
    const needy = nodes.filter(({ needs }) => needs?.some((name) => missing.includes(name))).map(({ id }) => id);
    throw new TangleError("CONNECTION_REQUIRED", `There is no Hub connection ${missing.join(" or ")}`, {
      cause: `it is among the needs of ${needy.slice(0, 10).join(", ")}`,
      nextStep: "Connect its MCP server, by command or with --url, then run the graph again.",
      fix: missing.map((name) => `tangle hub connect ${shellQuote(name)} -- <command>`).join(" && "),
      details: { providers: missing },
    });
  }
  for (const name of missing) {
    await addConnection(client, { name, server: await askForServer(name, client.signal) });
    status.success(`Connected ${name}`);
  }
  const grants = nodes.flatMap(({ profile }) => profile?.connections ?? []);
  for (const grant of new Map(grants.map((one) => [JSON.stringify(one), one])).values())
    await checkGrants(client, [grant]);
}

export const SEAT_FLAGS = {
  seat: flag.string("seat", "Use harness/model@effort for every node"),
  seatAccount: flag.string("account", "Use the login that `tangle login` keeps under this account", {
    format: ACCOUNT_ID,
    conflicts: ["seatCommand"],
  }),
  seatCommand: flag.string("program", "A program that prints the account id; the coding agent is its first argument"),
  seatCredential: flag.string("credential", "A name to pass to the seat command after the coding agent", {
    needs: "seatCommand",
  }),
  secret: { ...PROFILE_FLAGS.secret, description: "Let the nodes' profiles and checks use this stored secret" },
} as const satisfies Flags;

/** Holds only what was given, so that it can be laid over a resumed run's own. */
export function seatOptions(flags: Partial<FlagValues<typeof SEAT_FLAGS>>): SeatOptions {
  const { seat, seatAccount: account, seatCommand: program, seatCredential: credential, secret } = flags;
  // A run may be resumed from another folder.
  const command = program?.includes("/") ? resolve(program) : program;
  const secrets = secret?.length ? secret : undefined;
  return definedIn({ seat: seat === undefined ? undefined : parseSeat(seat), account, command, credential, secrets });
}

const wordsOf = (line: string): string[] =>
  [...line.matchAll(/"([^"]*)"|'([^']*)'|\S+/g)].map(([word, double, single]) => double ?? single ?? word);

async function askForServer(provider: string, signal: AbortSignal | undefined): Promise<HubServer> {
  const { password, text } = await import("@clack/prompts");
  const terminal = { output: process.stderr, signal };
  const ask = (message: string, faultIn: (typed: string) => string | undefined): Promise<string | undefined> =>
    answerTo(text({ message, validate: (typed) => faultIn(typed ?? ""), ...terminal }));
  const refuseBlank = (typed: string): string | undefined => (typed.trim() ? undefined : "Type one, or press Ctrl-C");
  const typed =
    (await ask(`This graph needs ${provider}. Give the command or URL of its MCP server`, refuseBlank)) ?? "";
  if (/^\s*https?:\/\//i.test(typed)) {
    const token = await answerTo(password({ message: "Its bearer token, if it takes one", ...terminal }));
    return { transport: "http", url: typed.trim(), headers: token ? { Authorization: `Bearer ${token.trim()}` } : {} };
  }
  const refuseUnset = (names: string): string | undefined =>
    wordsOf(names).flatMap((name) => (name in process.env ? [] : `${name} is not set`))[0];
  const names = await ask("The names of your variables that it needs, if any", refuseUnset);
  const env = Object.fromEntries(wordsOf(names ?? "").map((name) => [name, process.env[name] ?? ""]));
  return { transport: "stdio", command: wordsOf(typed), cwd: process.cwd(), env };
}

export async function signInOnTerminal(client: Client, harness: string, account = DEFAULT_ACCOUNT): Promise<void> {
  status.info(`${harness} needs you to sign in${account === DEFAULT_ACCOUNT ? "" : ` as ${account}`}`);
  await signIn(client, { harness, account }, { json: false });
  status.success("Signed in");
}

/** The values of the secrets that the nodes name. Throws if one is not stored, or a profile's was not granted. */
async function secretsOf(nodes: GraphNode[], granted: string[] = []): Promise<Record<string, string>> {
  const values: Record<string, string> = {};
  for (const node of nodes) {
    const profile = node.kind === "agent" ? node.profile : undefined;
    const optional = (node.kind === "command" && node.check?.secrets) || [];
    const names = [...secretKeysOf(profile), ...optional].filter((key) => granted.includes(key));
    Object.assign(values, await secretsFor(profile, names));
    for (const name of optional.filter((key) => !granted.includes(key)))
      status.warn(`${node.id} runs without ${name}. If you trust the graph with it, add --secret ${name}`);
  }
  return values;
}

/**
 * Refuses, before anything is spent, if a node lacks a seat, a secret or a connection that the terminal cannot add.
 * With `secrets` and `shell` the engine finds the same seats, and warns of those that it passes over.
 */
export async function checkSeats(
  client: Client,
  nodes: GraphNode[],
  options: SeatRequest,
  { json, warn }: { json: boolean; warn?(message: string): void },
): Promise<{ seats: SeatPool; secrets: Record<string, string>; shell: Shell }> {
  // A server uses its own keys, so signing in here would mend nothing there.
  const isLocal = client.target.kind === "local";
  const canSignIn = isLocal && !json && canAsk();
  const secrets = await secretsOf(nodes, options.secrets);
  const printed: Record<string, string> = {};
  const services: SeatServices = {
    select: (request) => selectBackend(client, request),
    async askForAccount(argv, harness) {
      printed[harness] = await askForAccount(argv, client.signal);
      return printed[harness];
    },
    login: canSignIn ? (harness, account) => signInOnTerminal(client, harness, account) : undefined,
    warn,
  };
  const agents = nodes.filter((node) => node.kind === "agent");
  const seats = await findSeats(agents, { ...options, secretValues: secrets }, services);
  await requireConnections(client, agents, canSignIn);
  const env = { ...process.env } as Record<string, string>;
  const seatCommand = isLocal && options.command !== undefined ? { cwd: process.cwd(), env, printed } : undefined;
  return { seats, secrets, shell: { canSignIn, seatCommand } };
}

/** For agents that the command itself talks to. */
export const seatsFor = async (
  client: Client,
  nodes: AgentNode[],
  options: SeatRequest,
  { json }: { json: boolean },
): Promise<SeatPool> => (await checkSeats(client, nodes, options, { json, warn: status.warn })).seats;
