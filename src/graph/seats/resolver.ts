// A seat is the agent, model and login that a node runs on. This finds which of a node's seats the machine can use.

import { EVERY } from "../../api/hub.ts";
import { signInFor } from "../../api/logins.ts";
import type { SelectBackend, SelectedBackend, TurnRequest } from "../../api/prompt.ts";
import type { Backend } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import { HARNESS_IDS, type HarnessId, type RuntimeId } from "../../base/names.ts";
import type { AgentNode, SeatSpec } from "../../formats/graph/graph.ts";
import { describeSeat } from "../../formats/graph/seat.ts";
import { mergeProfiles } from "../../formats/profile/merge.ts";
import type { AgentProfile } from "../../formats/profile/schema.ts";
import { secretKeysOf } from "../../formats/profile/secret-keys.ts";

export interface Seat extends Pick<TurnRequest, "connections" | "secrets"> {
  /** `harness/model@effort`, and the account if there is one. */
  label: string;
  /** With the node's profile. */
  backend: Backend & { type: NonNullable<Backend["type"]> };
}

/** The seat flags. Runs store it. */
export interface SeatOptions {
  seat?: SeatSpec;
  account?: string;
  command?: string;
  credential?: string;
  /** The names of the stored secrets that profiles may use. */
  secrets?: string[];
}

export interface SeatChoices extends SeatOptions {
  runtime?: RuntimeId;
  /** Each node is given only those that its own profile names. */
  secretValues?: Record<string, string>;
}

/** What finding seats needs of the world. A command and the engine each supply their own. */
export interface SeatHelp {
  select(request: SelectBackend): Promise<SelectedBackend>;
  /** Runs the seat command for that agent, and gives the account that it printed. */
  askForAccount(argv: string[], harness: string): Promise<string>;
  /** Absent unless somebody is at a terminal. */
  login?(harness: string, account?: string): Promise<void>;
  warn?(message: string): void;
}

type ProfileSeat = NonNullable<AgentProfile["seats"]>[number];

/** The profile without its seats, and with the rules of the one in use. */
function under({ tools, permissions }: Partial<ProfileSeat> = {}, { seats, ...profile }: AgentProfile): AgentProfile {
  return mergeProfiles(profile, { tools, permissions });
}

function backendOf({ harness, model, effort }: SeatSpec, profile: AgentProfile | undefined): Backend {
  const backend = { type: harness, model: model ? { model } : undefined };
  if (!profile && !effort) return backend;
  const { harness: own = harness, model: settings, ...rest } = profile ?? {};
  // A profile's models go only with its own agent.
  const dropped = own === harness ? {} : { default: undefined, provider: undefined, small: undefined };
  const reasoningEffort = effort ?? settings?.reasoningEffort;
  return { ...backend, profile: { ...rest, model: { ...settings, ...dropped, reasoningEffort } } };
}

function ofProfileSeat(seat: ProfileSeat, profile: AgentProfile): Backend[] {
  const { provider, model, reasoningEffort: effort, selector } = seat;
  const harness = HARNESS_IDS.find((id) => id === seat.harness);
  if (!harness) return [];
  const wish = { harness, effort, model: model.startsWith(`${provider}/`) ? model : `${provider}/${model}` };
  return [{ ...backendOf(wish, under(seat, profile)), account: selector.kind === "seat" ? selector.id : undefined }];
}

/** `override`, else the node's seats, else its profile's. What they leave open, the engine detects. */
export function wishesOf({ seats, profile }: AgentNode, override: SeatSpec | undefined): Backend[] {
  const wishes = override ? [override] : (seats ?? []);
  if (wishes.length > 0) return wishes.map((wish) => backendOf(wish, profile && under(profile.seats?.[0], profile)));
  const authored = profile?.seats?.flatMap((seat) => ofProfileSeat(seat, profile)) ?? [];
  return authored.length > 0 ? authored : [{ type: HARNESS_IDS.find((id) => id === profile?.harness), profile }];
}

/** Another seat may work where these stop one. */
const UNMET = /^(HARNESS_UNAVAILABLE|HARNESS_MODEL_UNSUPPORTED|CREDENTIALS_MISSING|MODEL_UNKNOWN|UNSUPPORTED)$/;

function remembered<Value>(memory: Map<string, Value>, key: string, make: () => Value): Value {
  if (!memory.has(key)) memory.set(key, make());
  return memory.get(key) as Value;
}

function unmet(thrown: unknown): TangleError {
  if (thrown instanceof TangleError && UNMET.test(thrown.code)) return thrown;
  throw thrown;
}

const grantsOf = ({ needs = [] }: AgentNode): Seat["connections"] =>
  needs.length > 0 ? needs.map((connectionId) => ({ connectionId, capabilities: [EVERY] })) : undefined;

function secretsOf({ profile }: AgentNode, values: Record<string, string> = {}): Seat["secrets"] {
  const wanted = secretKeysOf(profile);
  const given = Object.entries(values).filter(([name]) => wanted.includes(name));
  return given.length > 0 ? Object.fromEntries(given) : undefined;
}

/** In a graph's terms: it has seats, where a prompt has --harness and --model. */
function noSeat({ id }: AgentNode, failures: TangleError[]): TangleError {
  const failure = failures.find(signInFor) ?? failures.find(({ code }) => code !== "HARNESS_UNAVAILABLE");
  if (!failure) {
    return new TangleError("SEAT_NONE_DETECTED", `There is no coding agent for ${id}`, {
      cause: failures.map(({ summary }) => summary).join("; "),
      nextStep: "Install one, or choose another with --seat.",
      fix: failures[0]?.advice.fix,
    });
  }
  const login = signInFor(failure);
  const advice = login
    ? { nextStep: `Sign in${login.account ? "" : " or set a key"}, then run the graph again.`, fix: login.command }
    : { nextStep: `Give ${id} another seat, in the graph or with --seat harness/model.` };
  return TangleError.fromWire({ ...failure.toWire(), ...advice });
}

/** Asks the engine and the seat command each thing once, however many nodes there are. */
export class SeatFinder {
  private readonly seats = new Map<string, Promise<Seat[]>>();
  private readonly selections = new Map<string, Promise<SelectedBackend>>();
  private readonly accounts = new Map<string, Promise<string>>();
  private readonly logins = new Map<string, Promise<void>>();
  private readonly warned = new Set<string>();
  /** There is one terminal. */
  private lastLogin: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly options: SeatChoices,
    private readonly help: SeatHelp,
  ) {}

  /** Best first, and never none. */
  seatsOf(node: AgentNode): Promise<Seat[]> {
    // The graphs that maps run may use an id again.
    return remembered(this.seats, JSON.stringify(node), () => this.find(node));
  }

  /** Has the seat command asked again, since it may know of an account with more left. */
  forgetAccount(harness: HarnessId): void {
    if (this.accounts.delete(harness)) this.seats.clear();
  }

  /** Starts the login that would mend the failure, once a run. Says whether there is one, and somebody to do it. */
  async signIn(failure: TangleError): Promise<boolean> {
    const wanted = signInFor(failure);
    if (!wanted || !this.help.login) return false;
    await remembered(this.logins, wanted.command, () => {
      const login = this.lastLogin.then(() => this.help.login?.(wanted.harness, wanted.account));
      this.lastLogin = login.catch(() => {});
      return login;
    });
    this.selections.clear();
    return true;
  }

  private async find(node: AgentNode, maySignIn = true): Promise<Seat[]> {
    const wishes = wishesOf(node, this.options.seat);
    const outcomes = await Promise.all(wishes.map((wish) => this.meet(node, wish).catch(unmet)));
    const failures = outcomes.filter((outcome) => outcome instanceof TangleError);
    const seats = outcomes.filter((outcome): outcome is Seat => !(outcome instanceof TangleError));
    if (seats.length === 0) {
      const failure = noSeat(node, failures);
      if (maySignIn && (await this.signIn(failure))) return this.find(node, false);
      throw failure;
    }
    for (const { summary } of failures) {
      if (!this.warned.has(summary)) this.help.warn?.(`A seat of ${node.id} is passed over. ${summary}`);
      this.warned.add(summary);
    }
    return seats;
  }

  private async meet(node: AgentNode, wish: Backend): Promise<Seat> {
    const backend = await this.withAccount(wish);
    const { harness, model } = await this.select(backend);
    const { account, profile } = backend;
    const seat = describeSeat({ harness, model: wish.model?.model ?? model, effort: profile?.model?.reasoningEffort });
    return {
      label: account ? `${seat} (${account})` : seat,
      backend: { ...backend, type: harness },
      connections: grantsOf(node),
      secrets: secretsOf(node, this.options.secretValues),
    };
  }

  private async withAccount(wish: Backend): Promise<Backend> {
    const { account, command, credential } = this.options;
    if (wish.account || account || command === undefined) return { ...wish, account: wish.account ?? account };
    const type = await this.installedHarness(wish);
    const argv = [command, type, ...(credential === undefined ? [] : [credential])];
    const printed = await remembered(this.accounts, type, () => this.help.askForAccount(argv, type));
    return { ...wish, type, account: printed };
  }

  /** Its only logins may be under accounts, which are not known yet. */
  private async installedHarness(wish: Backend): Promise<HarnessId> {
    try {
      return (await this.select(wish)).harness;
    } catch (thrown) {
      const failure = unmet(thrown);
      const harness = signInFor(failure)?.harness ?? wish.type;
      if (!harness || failure.code === "HARNESS_UNAVAILABLE") throw failure;
      return harness;
    }
  }

  private select(backend: Backend): Promise<SelectedBackend> {
    const key = JSON.stringify({ ...backend, profile: { ...backend.profile, name: undefined } });
    return remembered(this.selections, key, () => this.help.select({ backend, runtime: this.options.runtime }));
  }
}
