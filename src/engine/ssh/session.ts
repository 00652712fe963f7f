import { TangleError } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import { sshIsOff } from "../../base/ssh.ts";
import { Tail } from "../../base/tail.ts";
import type { Stream } from "../../channel/stream.ts";
import type { Context } from "../engine.ts";
import type { SandboxRecord } from "../store/store.ts";
import { listSshKeys } from "./keys.ts";

const COMPLAINT_BYTES = 2048;

/** Resolves to what the sandbox's sshd sends, once it has begun to. The sandbox is in use until either side hangs up. */
export function openSsh(
  { home, pool, caller, signal }: Context,
  sandbox: SandboxRecord,
  input: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
): Promise<ReadableStream<Uint8Array>> {
  const { ssh, name } = sandbox;
  if (!ssh) throw sshIsOff(name);
  const stored = listSshKeys(home).filter(({ id }) => ssh.keyIds.includes(id));
  const publicKeys = [...ssh.publicKeys, ...stored.map(({ publicKey }) => publicKey)];
  const opened = Promise.withResolvers<ReadableStream<Uint8Array>>();
  const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>();
  const writer = writable.getWriter();

  async function carry(stream: Stream): Promise<void> {
    const complaint = new Tail(COMPLAINT_BYTES);
    stream.writeAll(input).catch(() => {});
    for (let packet = await stream.next(); packet && packet.kind !== "message"; packet = await stream.next()) {
      if (packet.kind === "stderr") complaint.add(packet.bytes);
      else {
        opened.resolve(readable);
        await writer.write(packet.bytes);
      }
    }
    const cause = complaint.text().trim();
    opened.reject(new TangleError("RUNTIME_UNAVAILABLE", "The sandbox's sshd did not start", { cause }));
  }

  pool
    .use(sandbox, caller, (guest) => {
      const session = { jobId: newId("ssh"), publicKeys, env: guest.env, shell: guest.shell };
      return guest.ask({ op: "connect", to: "ssh", ...session }, signal, carry);
    })
    .catch(opened.reject)
    .then(() => writer.close())
    // SSH itself tells a connection that was cut from one that ended.
    .catch(() => {});
  return opened.promise;
}
