import type { LentFile } from "../../channel/protocol.ts";
import type { Stream } from "../../channel/stream.ts";
import { type Fields, fieldsOf, textOf } from "../../harnesses/fields.ts";
import type { Box } from "../sandboxes/box.ts";
import { type Login, parseDocument, readDocument } from "./find.ts";
import { saveRenewal, tokensIn } from "./renewal.ts";

/** How soon a renewal by the user's own agent, outside any sandbox, is passed on. */
const HOST_POLL_MS = 250;
const GUEST_PATIENCE_MS = 10_000;

const running = new Set<Loan>();

/** A login's file in one sandbox, kept in step with the user's in both directions. */
export class Loan {
  /** Somebody else renewed the login meanwhile, so this sandbox may have tried a spent token. */
  overtaken = false;
  private version = 0;
  private readonly stream: Stream;
  private poll?: Timer;
  private following?: Promise<void>;

  constructor(
    box: Box,
    path: string,
    private readonly login: Login,
    private lent: Fields,
  ) {
    this.hold(lent);
    this.stream = box.open({ op: "lend", path, content: JSON.stringify(lent) });
  }

  /** Resolves once the file is in place. */
  async start(): Promise<void> {
    await this.patiently(this.stream.message());
    running.add(this);
    this.poll = setInterval(() => this.passOn(), HOST_POLL_MS);
    this.following = this.follow().catch((error) => {
      if (!this.stream.signal.aborted) console.error(error);
    });
  }

  /** Takes a last renewal, and the file away. */
  async end(): Promise<void> {
    clearInterval(this.poll);
    running.delete(this);
    this.stream.end();
    await this.patiently(this.following);
    this.stream.close();
    this.overtaken ||= this.newer() !== undefined;
  }

  private async patiently(answer: Promise<unknown> | undefined): Promise<void> {
    const timer = setTimeout(() => this.stream.close(), GUEST_PATIENCE_MS);
    await Promise.resolve(answer).finally(() => clearTimeout(timer));
  }

  private hold(document: Fields): void {
    this.lent = document;
    for (const token of tokensIn(document, this.login.method.renewable)) this.login.secrets.add(token);
  }

  private async follow(): Promise<void> {
    for (let packet = await this.stream.next(); packet; packet = await this.stream.next()) {
      const { version, content } = fieldsOf(packet.kind === "message" && packet.value);
      // A change to an earlier version crossed a newer login on its way.
      if (version !== this.version) continue;
      const renewed = saveRenewal(this.login, this.lent, parseDocument(textOf(content)));
      if (!renewed) continue;
      this.hold(renewed);
      for (const loan of running) loan.passOn();
    }
  }

  private newer(): Fields | undefined {
    const document = this.login.vendor.take(readDocument(this.login.source))?.document;
    return Bun.deepEquals(document, this.lent) ? undefined : document;
  }

  private passOn(): void {
    const document = this.newer();
    if (!document) return;
    this.hold(document);
    this.overtaken = true;
    const file: LentFile = { version: ++this.version, content: JSON.stringify(document) };
    this.stream.send(file).catch(() => {});
  }
}
