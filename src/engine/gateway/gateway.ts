// The engine's end of `guest/bridge.ts`: sends each request from a sandbox to a model relay, a service or the proxy.
import * as v from "valibot";
import type { CallerEnv } from "../../base/local-engine.ts";
import { ALLOWED_HOST } from "../../base/names.ts";
import type { EngineRequest, ModelCall } from "../../channel/protocol.ts";
import type { Stream } from "../../channel/stream.ts";
import type { EgressRule } from "../../drivers/driver.ts";
import { memoryForSandbox, withMemoryLimit } from "./call-body.ts";
import { ModelRelay, type RelayOptions } from "./model-relay.ts";
import { type ModelStream, refuse } from "./model-request.ts";

const MAX_NAMED_HOSTS = 8;

const Request: v.GenericSchema<EngineRequest> = v.variant("op", [
  v.object({ op: v.literal("proxy") }),
  v.object({ op: v.literal("model"), method: v.string(), path: v.string(), headers: v.record(v.string(), v.string()) }),
]);

/** Something besides a model that answers on the gateway's port. */
export type Service = (call: ModelCall, stream: ModelStream) => Promise<void>;

/** Everything that one sandbox can ask of the world outside it. */
export class Gateway {
  /** The proxy has refused a host, or failed to reach one. */
  sawUnreachableHost = false;
  /** The first few that it refused. */
  readonly refusedHosts: string[] = [];
  private readonly bodyMemory = memoryForSandbox();
  private readonly relays = new Map<string, ModelRelay>();
  private readonly services = new Map<string, Service>();
  private readonly vendors = new Set<string[]>();

  constructor(
    private readonly rule: EgressRule,
    /** The environment of the client that last used the sandbox, which names the proxy to go through. */
    public caller: CallerEnv,
  ) {}

  /** Lets this sandbox call a provider while `work` runs. Every call is counted before this resolves. */
  async withRelay<T>(options: RelayOptions, work: (relay: ModelRelay) => Promise<T>): Promise<T> {
    const relay = new ModelRelay(options);
    this.relays.set(relay.key, relay);
    try {
      return await work(relay);
    } finally {
      this.relays.delete(relay.key);
      await relay.close();
    }
  }

  /** Sends `service` the requests that have this new `authorization` header, until the result is disposed of. */
  addService(service: Service): { authorization: string } & Disposable {
    const authorization = `Bearer tangle-service-${crypto.randomUUID()}`;
    this.services.set(authorization, service);
    return { authorization, [Symbol.dispose]: () => void this.services.delete(authorization) };
  }

  /** Allows a vendor's hosts, whatever the network limit, until the result is disposed of. */
  allowHosts(hosts: readonly string[]): Disposable {
    const patterns = hosts.map((host) => `${host}:443`);
    this.vendors.add(patterns);
    return { [Symbol.dispose]: () => void this.vendors.delete(patterns) };
  }

  private currentRule(): EgressRule {
    const { rule } = this;
    const vendorHosts = [...this.vendors].flat();
    if (vendorHosts.length === 0) return rule;
    if (rule.mode === "none") return { mode: "public", allowHosts: vendorHosts };
    const alsoPublic = rule.alsoPublic || rule.allowHosts.length === 0;
    return { ...rule, allowHosts: [...rule.allowHosts, ...vendorHosts], alsoPublic };
  }

  private noteUnreachable(refusedHost?: string): void {
    this.sawUnreachableHost = true;
    // The name comes from the sandbox, and is shown in a command to copy.
    if (!refusedHost || !ALLOWED_HOST.pattern.test(refusedHost) || this.refusedHosts.includes(refusedHost)) return;
    if (this.refusedHosts.length < MAX_NAMED_HOSTS) this.refusedHosts.push(refusedHost);
  }

  async serve(untrusted: unknown, stream: Stream): Promise<void> {
    const request = v.parse(Request, untrusted);
    if (request.op === "proxy") {
      const { serveProxy } = await import("./egress.ts");
      return serveProxy(stream, this.currentRule(), this.caller, (host) => this.noteUnreachable(host));
    }
    using call = withMemoryLimit(stream, request.headers["content-length"], this.bodyMemory);
    await this.answer(request, call);
  }

  private answer(request: ModelCall, stream: ModelStream): Promise<void> {
    const { authorization, "x-api-key": key } = request.headers;
    const service = this.services.get(authorization ?? "");
    if (service) return service(request, stream);
    const relay = this.relays.get(key ?? "") ?? this.relays.get(authorization?.replace(/^Bearer /i, "") ?? "");
    return relay ? relay.serve(request, stream) : refuse(stream, 401, "This key belongs to no running turn");
  }
}
