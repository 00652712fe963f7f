import { TangleError } from "../../base/errors.ts";
import type { Feature, Harness, ProfileSupport } from "../../harnesses/harness.ts";

/** Collects the parts of a profile that a harness cannot honour, as warnings. */
export class Fit {
  /** Absent for a harness that takes no more than text and servers. */
  readonly support: ProfileSupport | undefined;
  readonly takesTextAndServers: boolean;
  readonly ignored = new Set<string>();
  private readonly notes = new Set<string>();

  constructor(private readonly harness: Harness) {
    this.support = harness.profile?.takesOnlyTextAndServers ? undefined : harness.profile;
    this.takesTextAndServers = Boolean(harness.profile);
  }

  get warnings(): string[] {
    const ignored = [...this.ignored].join(", ");
    const warning = `${this.harness.id} runs without these parts of the profile: ${ignored}`;
    return ignored ? [warning, ...this.notes] : [...this.notes];
  }

  note(message: string): void {
    this.notes.add(message);
  }

  /** Returns `value` if the condition holds. Otherwise records the field as ignored, unless it was empty. */
  keepIf<T>(condition: unknown, field: string, value: T): T | undefined {
    if (condition) return value;
    const isEmpty =
      value === undefined || value === "" || (typeof value === "object" && Object.keys(value ?? {}).length === 0);
    if (!isEmpty) this.ignored.add(field);
    return undefined;
  }

  has(feature: Feature): boolean {
    return this.harness.profile?.features.includes(feature) ?? false;
  }

  keep<T>(feature: Feature, value: T, field: string = feature): T | undefined {
    return this.keepIf(this.has(feature), field, value);
  }

  cannotEnforce(field: string, cause: string): TangleError {
    return new TangleError("UNSUPPORTED", `${this.harness.id} cannot enforce the profile's ${field}`, {
      cause,
      nextStep: "Change that rule, or choose another --harness.",
    });
  }
}
