// An agent can print the secrets in its environment, and what it says is stored.
import { TangleError } from "../../contract/errors.ts";
import { formsOf, mapTexts, maskForms } from "../../contract/mask.ts";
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
    const text = maskForms(this.held + event.delta, this.forms);
    let cut = Math.max(0, text.length - (this.forms[0]?.length ?? 0));
    while (cut < text.length && !this.forms.some((form) => form.startsWith(text.slice(cut)))) cut++;
    this.held = text.slice(cut);
    return cut > 0 ? [{ type: "text", delta: text.slice(0, cut) }] : [];
  }

  error(thrown: unknown): unknown {
    if (this.forms.length === 0) return thrown;
    const wire = TangleError.from(thrown).toWire();
    return TangleError.fromWire({ ...this.deep(wire), code: wire.code });
  }

  private flush(): AgentEvent[] {
    const delta = this.held;
    this.held = "";
    return delta ? [{ type: "text", delta }] : [];
  }

  deep<T extends object>(value: T): T {
    return mapTexts(value, (text) => maskForms(text, this.forms));
  }
}
