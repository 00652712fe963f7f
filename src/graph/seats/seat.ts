// A seat is the agent, model and login that a node runs on.
import type { SelectBackend, SelectedBackend, TurnRequest } from "../../api/prompt.ts";
import type { Backend } from "../../api/sandbox.ts";
import type { RuntimeId } from "../../base/names.ts";
import type { SeatSpec } from "../../formats/graph/graph.ts";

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
