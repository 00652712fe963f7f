import { existsSync } from "node:fs";
import { Channel, writeTo } from "../channel/channel.ts";
import { EVERY_PROCESS } from "../channel/every-process.ts";
import type { GuestRequest, HelloReply, Layout } from "../channel/protocol.ts";
import type { Stream } from "../channel/stream.ts";
import type { Watch } from "../limits/watch.ts";
import { listenForConnections, listenForModelCalls } from "./bridge.ts";
import { Jobs } from "./jobs.ts";
import { removeLoginFiles, syncLoginFile } from "./login-file.ts";
import { listenForLookUps } from "./resolver.ts";
import { SEARCH_VARIABLE } from "./search-process.ts";

/** A driver that builds the sandbox as root names the user to become; this also drops every capability. */
function become(user: string): void {
  const [uid, gid] = user.split(":").map(Number) as [number, number];
  process.setgroups?.([]);
  process.setgid?.(gid);
  process.setuid?.(uid);
  if (process.getuid?.() !== uid) throw new Error(`could not become user ${uid}`);
}

/** Serves the engine on stdin and stdout, and ends with everything it started when the engine goes. */
export async function runGuest([user]: string[]): Promise<void> {
  if (process.env[SEARCH_VARIABLE]) return (await import("./search.ts")).runSearch();
  if (user) become(user);
  let greeted: { jobs: Jobs; layout: Layout; isIsolated: boolean } | undefined;
  let watch: Watch | undefined;

  /** If a limit was passed, never report an exit code: the engine fails the job with the real cause. */
  async function checkLimits(): Promise<void> {
    await watch?.check();
    if (watch?.breach) await channel.closed;
  }

  async function serve(request: GuestRequest, stream: Stream): Promise<void> {
    if (request.op === "hello") {
      greeted = { jobs: new Jobs(request.guestId, checkLimits), layout: request.layout, isIsolated: request.egress };
      removeLoginFiles(request.layout);
      const proxyPort = request.egress ? listenForConnections(channel, { op: "proxy" }) : undefined;
      if (request.egress) await listenForLookUps(channel);
      const shell = Bun.which("bash") ?? "/bin/sh";
      return stream.send({
        modelPort: listenForModelCalls(channel, request.egress),
        proxyPort,
        shell,
      } satisfies HelloReply);
    }
    if (!greeted) throw new Error("the engine did not say hello");
    const { jobs, layout } = greeted;
    if (request.op === "watch") {
      watch = (await import("./watch.ts")).watchLimits(request, stream, layout, () => jobs.killAll());
      return channel.closed;
    }
    watch?.during(stream.signal);
    if (request.op === "spawn") return jobs.spawn(request, stream);
    if (request.op === "furnish")
      return stream.send(await (await import("./furnish.ts")).furnish(request, layout, channel));
    if (request.op === "connect") return (await import("./network.ts")).serveNetwork(request, stream, greeted);
    if (request.op === "kill" && request.jobId === EVERY_PROCESS && greeted.isIsolated)
      return stream.send(await (await import("./end-all.ts")).endAll(request.unlessServing));
    if (request.op === "kill") return jobs.kill(request.jobId);
    if (request.op === "signal") return stream.send(jobs.signal(request));
    if (request.op === "upload") return (await import("./transfer.ts")).serveUpload(request, stream, layout);
    if (request.op === "download") return (await import("./transfer.ts")).serveDownload(request, stream, layout);
    if (request.op === "place-profile")
      return stream.send((await import("./place-profile.ts")).placeProfile(request, layout.cwd ?? layout.workspace));
    if (request.op === "login-file") return syncLoginFile(request, stream, layout);
    if (request.op === "which")
      return stream.send(request.names.filter((name) => Bun.which(name, { PATH: request.path })));
    if (request.op === "fetch") return (await import("./fetch.ts")).serveFetch(request, stream);
    if (request.op === "files") return (await import("./files.ts")).serveFiles(request.action, stream, layout);
    if (request.op === "watch-tests")
      return (await import("./test-reports/watch.ts")).watchTests(request, stream, layout);
    if (request.op === "transpile") return (await import("./transpile.ts")).serveTranspile(request.loader, stream);
    if (request.op === "save-worktrees") {
      // Asked at every stop, so nothing is loaded for the many sandboxes that have none.
      const hasWorktrees = existsSync(`${layout.workspace}/.git/worktrees`);
      await stream.send(hasWorktrees);
      if (!hasWorktrees) return;
    }
    const { serveWorkspace } = await import("./workspace.ts");
    return serveWorkspace(request, stream, layout);
  }

  const transport = { incoming: Bun.stdin.stream(), write: writeTo(Bun.stdout.writer()) };
  const channel = new Channel(transport, "guest", (request, stream) => serve(request as GuestRequest, stream));
  await channel.closed;
  await greeted?.jobs.killAll();
  process.exit(0);
}
