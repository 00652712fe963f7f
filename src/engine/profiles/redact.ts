// An agent can print the secrets in its environment and the tokens of its login, and what it says is stored.
import { TangleError } from "../../base/errors.ts";
import { formsOf, holdBack, mapTexts, maskForms } from "../../base/mask.ts";
import { textEvents } from "../../harnesses/events.ts";
import type { AgentEvent } from "../../harnesses/harness.ts";
import type { SecretValues } from "./secrets.ts";

export class Redactor {
  private readonly forms: string[];
  /** The end of the text so far, which may be the start of a secret: a model repeats one in pieces. */
  private held = "";

  /** `loginTokens` grows during a turn, as the login is renewed. */
  constructor(
    secrets: SecretValues = {},
    private readonly loginTokens: ReadonlySet<string> = new Set(),
  ) {
    this.forms = formsOf(Object.values(secrets));
  }

  private get hasNothingToHide(): boolean {
    return this.forms.length === 0 && this.loginTokens.size === 0;
  }

  text(text: string): string {
    const withoutTokens = [...this.loginTokens].reduce((rest, token) => rest.replaceAll(token, "[login]"), text);
    return maskForms(withoutTokens, this.forms);
  }

  events(event: AgentEvent): AgentEvent[] {
    if (this.hasNothingToHide || event.type === "reply" || event.type === "session") return [event];
    if (event.type !== "text") return [...this.flush(), { ...this.deep(event), type: event.type } as AgentEvent];
    const [shown, held] = holdBack(this.text(this.held + event.delta), [...this.forms, ...this.loginTokens]);
    this.held = held;
    return textEvents(shown);
  }

  error(thrown: unknown): unknown {
    if (this.hasNothingToHide) return thrown;
    const wire = TangleError.from(thrown).toWire();
    return TangleError.fromWire({ ...this.deep(wire), code: wire.code });
  }

  /** What was held back, for when no more text will come. */
  flush(): AgentEvent[] {
    const delta = this.held;
    this.held = "";
    return textEvents(delta);
  }

  deep<T extends object>(value: T): T {
    return mapTexts(value, (text) => this.text(text));
  }
}
