// The engine's end of `guest/bridge.ts`: sends each request from a sandbox to a model relay, a service or the proxy.
import * as v from "valibot";
import type { CallerEnv } from "../../base/local-engine.ts";
import { ALLOWED_HOST } from "../../base/names.ts";
import type { EngineRequest, ModelCall } from "../../channel/protocol.ts";
import type { Stream } from "../../channel/stream.ts";
import type { EgressRule } from "../../drivers/driver.ts";
import type { RegistrySettings } from "../../formats/registries/settings.ts";
import type { TiedSecret } from "../secrets/granted.ts";
import { memoryForSandbox, withMemoryLimit } from "./call-body.ts";
import type { Certificate } from "./certificate.ts";
import type { Route } from "./egress.ts";
import { ModelRelay, type RelayOptions } from "./model-relay.ts";
import { type ModelStream, refuse } from "./model-request.ts";
import type { RegistryRelay } from "./registry-relay.ts";
import { secretsFor } from "./tied-secrets.ts";

const MAX_NAMED_HOSTS = 8;

const Request: v.GenericSchema<EngineRequest> = v.variant("op", [
  v.object({ op: v.literal("proxy") }),
  v.object({ op: v.literal("forward"), host: v.string() }),
  v.object({ op: v.literal("resolve"), name: v.string() }),
  v.object({ op: v.literal("model"), method: v.string(), path: v.string(), headers: v.record(v.string(), v.string()) }),
]);

/** Something besides a model that answers on the gateway's port. */
export type Service = (call: ModelCall, stream: ModelStream) => Promise<void>;

/** The user's registries, as they were when the sandbox started. */
export interface UserRegistries {
  settings: RegistrySettings;
  /** Those that the gateway answers for, with the certificate that the sandbox trusts. */
  origins: Set<string>;
  certificate?: Certificate;
  /** It answers for their hosts too. */
  secrets: TiedSecret[];
}

/** Everything that one sandbox can ask of the world outside it. */
export class Gateway {
  /** The proxy has refused a host, or failed to reach one. */
  sawUnreachableHost = false;
  /** The first few that it refused. */
  readonly refusedHosts: string[] = [];
  onRefused?: (host: string) => void;
  private readonly bodyMemory = memoryForSandbox();
  private readonly relays = new Map<string, ModelRelay>();
  private readonly services = new Map<string, Service>();
  private readonly vendors = new Set<string[]>();
  private readonly connections = new Set<Stream>();
  private registryRelay?: RegistryRelay;

  constructor(
    private rule: EgressRule,
    /** The environment of the client that last used the sandbox, which names the proxy to go through. */
    public caller: CallerEnv,
    private readonly registries: UserRegistries,
  ) {}

  close(): void {
    this.registryRelay?.close();
  }

  /** The connections that are open were judged by the old rule, so they end. */
  changeRule(rule: EgressRule): void {
    this.rule = { ...rule, privateHosts: this.rule.privateHosts };
    for (const stream of this.connections) stream.close();
  }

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

  private async registryAt(url: URL): Promise<RegistryRelay | undefined> {
    const { settings, origins, certificate, secrets } = this.registries;
    if (!origins.has(url.origin) && secretsFor(url, secrets).length === 0) return undefined;
    const { RegistryRelay } = await import("./registry-relay.ts");
    this.registryRelay ??= new RegistryRelay(settings, certificate, secrets);
    return this.registryRelay;
  }

  private noteUnreachable(refusedHost?: string): void {
    this.sawUnreachableHost = true;
    // The name comes from the sandbox, and is shown in a command to copy.
    if (!refusedHost || !ALLOWED_HOST.pattern.test(refusedHost) || this.refusedHosts.includes(refusedHost)) return;
    this.onRefused?.(refusedHost);
    if (this.refusedHosts.length < MAX_NAMED_HOSTS) this.refusedHosts.push(refusedHost);
  }

  async serve(untrusted: unknown, stream: Stream): Promise<void> {
    const request = v.parse(Request, untrusted);
    if (request.op !== "model") {
      this.connections.add(stream);
      stream.signal.addEventListener("abort", () => this.connections.delete(stream));
      const { openPorts, serveForward, serveProxy } = await import("./egress.ts");
      const route: Route = {
        rule: this.currentRule(),
        caller: this.caller,
        registryAt: (url) => this.registryAt(url),
        onUnreachable: (host) => this.noteUnreachable(host),
      };
      if (request.op === "proxy") return serveProxy(stream, route);
      if (request.op === "forward") return serveForward(stream, request.host, route);
      return stream.send(await openPorts(request.name, [...this.registries.origins], route));
    }
    using call = withMemoryLimit(stream, request.headers["content-length"], this.bodyMemory);
    await this.answer(request, call);
  }

  private answer(request: ModelCall, stream: ModelStream): Promise<void> {
    const { authorization, ...others } = request.headers;
    const key = others["x-api-key"] ?? others["x-goog-api-key"] ?? others["api-key"];
    const service = this.services.get(authorization ?? "");
    if (service) return service(request, stream);
    const relay = this.relays.get(key ?? "") ?? this.relays.get(authorization?.replace(/^Bearer /i, "") ?? "");
    return relay ? relay.serve(request, stream) : refuse(stream, 401, "This key belongs to no running turn");
  }
}
