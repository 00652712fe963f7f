import { logger } from "../../base/log.ts";
import type { LoginFile } from "../../channel/protocol.ts";
import type { Stream } from "../../channel/stream.ts";
import { type Fields, fieldsOf, textOf } from "../../harnesses/fields.ts";
import type { Guest } from "../sandboxes/guest.ts";
import { type Login, parseDocument, readDocument } from "./find.ts";
import { saveRenewal, tokensIn } from "./renewal.ts";

/** How soon a renewal by the user's own agent, outside any sandbox, is passed on. */
const HOST_POLL_MS = 250;
const GUEST_TIMEOUT_MS = 10_000;

const running = new Set<SyncedLoginFile>();

/** A login's file in one sandbox, kept in step with the user's in both directions. */
export class SyncedLoginFile {
  /** Somebody else renewed the login meanwhile, so this sandbox may have tried a spent token. */
  renewedElsewhere = false;
  private version = 0;
  private readonly stream: Stream;
  private poll?: Timer;
  private following?: Promise<void>;

  constructor(
    guest: Guest,
    path: string,
    private readonly login: Login,
    private inSandbox: Fields,
  ) {
    this.remember(inSandbox);
    this.stream = guest.open({ op: "login-file", path, content: JSON.stringify(inSandbox) });
  }

  /** Resolves once the file is in place. */
  async start(): Promise<void> {
    await this.withTimeout(this.stream.message());
    running.add(this);
    this.poll = setInterval(() => this.sendIfNewer(), HOST_POLL_MS);
    this.following = this.follow().catch((error) => {
      if (!this.stream.signal.aborted) logger.error(error);
    });
  }

  /** Saves any last renewal, and removes the file from the sandbox. */
  async end(): Promise<void> {
    clearInterval(this.poll);
    running.delete(this);
    this.stream.end();
    await this.withTimeout(this.following);
    this.stream.close();
    this.renewedElsewhere ||= this.newer() !== undefined;
  }

  private async withTimeout(answer: Promise<unknown> | undefined): Promise<void> {
    const timer = setTimeout(() => this.stream.close(), GUEST_TIMEOUT_MS);
    await Promise.resolve(answer).finally(() => clearTimeout(timer));
  }

  private remember(document: Fields): void {
    this.inSandbox = document;
    for (const token of tokensIn(document, this.login.method.renewable)) this.login.secrets.add(token);
  }

  private async follow(): Promise<void> {
    for (let packet = await this.stream.next(); packet; packet = await this.stream.next()) {
      const { version, content } = fieldsOf(packet.kind === "message" && packet.value);
      // Ignore a change to an older version: a newer login was sent while it was on its way.
      if (version !== this.version) continue;
      const renewed = saveRenewal(this.login, this.inSandbox, parseDocument(textOf(content)));
      if (!renewed) continue;
      this.remember(renewed);
      for (const file of running) file.sendIfNewer();
    }
  }

  private newer(): Fields | undefined {
    const document = this.login.vendor.take(readDocument(this.login.source))?.document;
    return Bun.deepEquals(document, this.inSandbox) ? undefined : document;
  }

  private sendIfNewer(): void {
    const document = this.newer();
    if (!document) return;
    this.remember(document);
    this.renewedElsewhere = true;
    const file: LoginFile = { version: ++this.version, content: JSON.stringify(document) };
    this.stream.send(file).catch(() => {});
  }
}
