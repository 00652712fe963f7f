// An agent can print the secrets in its environment, and what it says is stored.
import { TangleError } from "../../base/errors.ts";
import { formsOf, holdBack, mapTexts, maskForms } from "../../base/mask.ts";
import { textEvents } from "../../harnesses/events.ts";
import type { AgentEvent } from "../../harnesses/harness.ts";
import type { SecretValues } from "./secrets.ts";

export class Redactor {
  private readonly forms: string[];
  /** The end of the text so far, which may be the start of a secret. */
  private held = "";

  constructor(secrets: SecretValues = {}) {
    this.forms = formsOf(Object.values(secrets));
  }

  events(event: AgentEvent): AgentEvent[] {
    if (this.forms.length === 0 || event.type === "reply" || event.type === "session") return [event];
    if (event.type !== "text") return [...this.flush(), { ...this.deep(event), type: event.type } as AgentEvent];
    const [shown, held] = holdBack(maskForms(this.held + event.delta, this.forms), this.forms);
    this.held = held;
    return textEvents(shown);
  }

  error(thrown: unknown): unknown {
    if (this.forms.length === 0) return thrown;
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
    return mapTexts(value, (text) => maskForms(text, this.forms));
  }
}
