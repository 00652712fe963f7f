// A seat is the agent, model and login that a node runs on. This finds which of a node's seats the machine can use.

import { EVERY } from "../../api/hub.ts";
import { signInFor } from "../../api/logins.ts";
import type { SelectBackend, SelectedBackend, TurnRequest } from "../../api/prompt.ts";
import type { Backend } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import { asHarnessId, type HarnessId, type RuntimeId } from "../../base/names.ts";
import type { AgentNode } from "../../formats/graph/graph.ts";
import { describeSeat, type SeatSpec } from "../../formats/graph/seat.ts";
import { mergeProfiles } from "../../formats/profile/merge.ts";
import type { AgentProfile } from "../../formats/profile/schema.ts";
import { secretKeysOf } from "../../formats/profile/secret-keys.ts";
import type { SeatOptions } from "../run/request.ts";

export interface ResolvedSeat extends Pick<TurnRequest, "connections" | "secrets"> {
  /** `harness/model@effort`, and the account if there is one. */
  label: string;
  /** With the node's profile. */
  backend: Backend & { type: NonNullable<Backend["type"]> };
}

export interface SeatRequest extends SeatOptions {
  runtime?: RuntimeId;
  /** Each node is given only those that its own profile names. */
  secretValues?: Record<string, string>;
}

/** What finding seats needs of the world. A command and the engine each supply their own. */
export interface SeatServices {
  select(request: SelectBackend): Promise<SelectedBackend>;
  /** Runs the seat command for that agent, and gives the account that it printed. */
  askForAccount(argv: string[], harness: string): Promise<string>;
  /** Absent unless somebody is at a terminal. */
  login?(harness: string, account?: string): Promise<void>;
  warn?(message: string): void;
}

type ProfileSeat = NonNullable<AgentProfile["seats"]>[number];

/** The profile without its seats, and with the rules of the one in use. */
function withSeatRules(
  { tools, permissions }: Partial<ProfileSeat> = {},
  { seats, ...profile }: AgentProfile,
): AgentProfile {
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
  const harness = asHarnessId(seat.harness);
  if (!harness) return [];
  const candidate = { harness, effort, model: model.startsWith(`${provider}/`) ? model : `${provider}/${model}` };
  const account = selector.kind === "seat" ? selector.id : undefined;
  return [{ ...backendOf(candidate, withSeatRules(seat, profile)), account }];
}

/** Best first: `override`, else the node's seats, else its profile's. What they leave open, the engine detects. */
export function candidateBackends({ seats, profile }: AgentNode, override: SeatSpec | undefined): Backend[] {
  const candidates = override ? [override] : (seats ?? []);
  if (candidates.length > 0)
    return candidates.map((candidate) => backendOf(candidate, profile && withSeatRules(profile.seats?.[0], profile)));
  const authored = profile?.seats?.flatMap((seat) => ofProfileSeat(seat, profile)) ?? [];
  return authored.length > 0 ? authored : [{ type: asHarnessId(profile?.harness), profile }];
}

/** These errors rule out one seat, while the node's next may still work. */
const UNUSABLE = /^(HARNESS_UNAVAILABLE|HARNESS_MODEL_UNSUPPORTED|CREDENTIALS_MISSING|MODEL_UNKNOWN|UNSUPPORTED)$/;

function unusable(thrown: unknown): TangleError {
  if (thrown instanceof TangleError && UNUSABLE.test(thrown.code)) return thrown;
  throw thrown;
}

const grantsOf = ({ needs = [] }: AgentNode): ResolvedSeat["connections"] =>
  needs.length > 0 ? needs.map((connectionId) => ({ connectionId, capabilities: [EVERY] })) : undefined;

function secretsOf({ profile }: AgentNode, values: Record<string, string> = {}): ResolvedSeat["secrets"] {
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
export class SeatResolver {
  private readonly seats = new Map<string, Promise<ResolvedSeat[]>>();
  private readonly selections = new Map<string, Promise<SelectedBackend>>();
  private readonly accounts = new Map<string, Promise<string>>();
  private readonly logins = new Map<string, Promise<void>>();
  private readonly warned = new Set<string>();
  /** There is one terminal, so logins take turns. */
  private lastLogin: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly options: SeatRequest,
    private readonly help: SeatServices,
  ) {}

  /** Best first, and never none. */
  seatsOf(node: AgentNode): Promise<ResolvedSeat[]> {
    // The graphs that maps run may use an id again.
    return this.seats.getOrInsertComputed(JSON.stringify(node), () => this.find(node));
  }

  /** Has the seat command asked again, since it may know of an account with more left. */
  forgetAccount(harness: HarnessId): void {
    if (this.accounts.delete(harness)) this.seats.clear();
  }

  /** Has the user sign in, at most once a run for each login. False if no login would help, or nobody is there. */
  async signIn(failure: TangleError): Promise<boolean> {
    const wanted = signInFor(failure);
    if (!wanted || !this.help.login) return false;
    await this.logins.getOrInsertComputed(wanted.command, () => {
      const login = this.lastLogin.then(() => this.help.login?.(wanted.harness, wanted.account));
      this.lastLogin = login.catch(() => {});
      return login;
    });
    this.selections.clear();
    return true;
  }

  private async find(node: AgentNode, maySignIn = true): Promise<ResolvedSeat[]> {
    const candidates = candidateBackends(node, this.options.seat);
    const outcomes = await Promise.all(candidates.map((candidate) => this.resolve(node, candidate).catch(unusable)));
    const failures = outcomes.filter((outcome) => outcome instanceof TangleError);
    const seats = outcomes.filter((outcome): outcome is ResolvedSeat => !(outcome instanceof TangleError));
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

  private async resolve(node: AgentNode, candidate: Backend): Promise<ResolvedSeat> {
    const backend = await this.withAccount(candidate);
    const { harness, model } = await this.select(backend);
    const { account, profile } = backend;
    const effort = profile?.model?.reasoningEffort;
    const seat = describeSeat({ harness, model: candidate.model?.model ?? model, effort });
    return {
      label: account ? `${seat} (${account})` : seat,
      backend: { ...backend, type: harness },
      connections: grantsOf(node),
      secrets: secretsOf(node, this.options.secretValues),
    };
  }

  private async withAccount(candidate: Backend): Promise<Backend> {
    const { account, command, credential } = this.options;
    if (candidate.account || account || command === undefined)
      return { ...candidate, account: candidate.account ?? account };
    const type = await this.installedHarness(candidate);
    const argv = [command, type, ...(credential === undefined ? [] : [credential])];
    const printed = await this.accounts.getOrInsertComputed(type, () => this.help.askForAccount(argv, type));
    return { ...candidate, type, account: printed };
  }

  /** Which agent the seat means. It may lack a login for now, as the seat command has yet to name its account. */
  private async installedHarness(candidate: Backend): Promise<HarnessId> {
    try {
      return (await this.select(candidate)).harness;
    } catch (thrown) {
      const failure = unusable(thrown);
      const harness = signInFor(failure)?.harness ?? candidate.type;
      if (!harness || failure.code === "HARNESS_UNAVAILABLE") throw failure;
      return harness;
    }
  }

  private select(backend: Backend): Promise<SelectedBackend> {
    const key = JSON.stringify({ ...backend, profile: { ...backend.profile, name: undefined } });
    return this.selections.getOrInsertComputed(key, () => this.help.select({ backend, runtime: this.options.runtime }));
  }
}
