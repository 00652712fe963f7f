import type { Journal } from "../../client/driving.ts";
import type { Entry, Event } from "./entries.ts";
import type { RunState } from "./state.ts";

/** Applies entries at once and writes them in groups, so that one step's end and the next one's start cost one write. */
export class Recorder {
  private unwritten: Entry[] = [];
  private written: Promise<void> = Promise.resolve();

  constructor(
    private readonly state: RunState,
    private readonly journal: Pick<Journal<Entry>, "append">,
    private readonly onEntry: (entry: Entry) => void,
    private readonly onFault: (thrown: unknown) => void,
  ) {}

  add(event: Event): void {
    const entry = { ...event, at: Date.now() };
    this.state.apply(entry);
    if (this.unwritten.push(entry) === 1) {
      this.written = this.written
        .then(() => new Promise(setImmediate))
        .then(() => this.journal.append(...this.unwritten.splice(0)));
      this.written.catch(this.onFault);
    }
    this.onEntry(entry);
  }

  /** Resolves when all that was added is in the engine's store. Nothing with an effect may start before. */
  flush(): Promise<void> {
    return this.written;
  }
}
