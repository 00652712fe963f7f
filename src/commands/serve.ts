import { once } from "node:events";
import { callerEnv, tangleHome } from "../base/local-engine.ts";
import { LIMITS, RUNTIME_IDS, type RuntimeId } from "../base/names.ts";
import { command } from "../cli/command.ts";
import { flag, usageError } from "../cli/flags.ts";
import { printLine } from "../cli/output.ts";
import { peekConfig, readConfig } from "../formats/config-file.ts";
import { readUserText } from "../formats/user-file.ts";
import { SECONDS } from "./shared/flags.ts";

const RUNTIMES = RUNTIME_IDS.filter((id) => id !== "host");
const MIB = 1024 * 1024;
const LOOPBACK = /^(localhost|127(\.\d+){3}|::1)$/;

const count = (value: string, usual: number, description: string) =>
  flag.integer(value, [1, 1_000_000_000], description, { default: usual });

/** Those that the operator named, or else this machine's usual one. Each is tried now, not on somebody's first request. */
async function offeredRuntimes(named: RuntimeId[], env: Record<string, string | undefined>): Promise<RuntimeId[]> {
  const { chooseDriver } = await import("../drivers/registry.ts");
  const drivers = (named.length > 0 ? named : [undefined]).map((runtime) => chooseDriver(runtime, env));
  if (drivers.some(({ id }) => id === "host")) {
    throw usageError("A server cannot use the host runtime", {
      cause: "TANGLE_RUNTIME names it, and it would give every key this machine",
      nextStep: "Choose another with --runtime.",
    });
  }
  for (const driver of drivers) await driver.check(env, tangleHome());
  return drivers.map(({ id }) => id);
}

export default command({
  details: [
    "Others then use the usual commands with --base-url and a key from `tangle serve keys create`. Their agents run here, on the model keys in this environment, and each name's work is hidden from the rest.",
    "It logs lines of JSON to stderr, and runs until Ctrl-C or SIGTERM.",
  ],
  flags: {
    host: flag.string("address", "The address to listen on", { default: "127.0.0.1" }),
    port: flag.integer("n", [0, 65_535], "The port; 0 picks one", { default: 4680 }),
    metricsPort: flag.integer("n", [0, 65_535], "Serve Prometheus's /metrics on this port of --host, with no key"),
    tlsCert: flag.string("file", "Serve HTTPS with this PEM chain", { needs: "tlsKey" }),
    tlsKey: flag.string("file", "The certificate's private key", { needs: "tlsCert" }),
    allowHttp: flag.boolean("Serve plain HTTP beyond loopback, as behind a proxy that adds TLS", {
      conflicts: ["tlsCert"],
    }),
    publicUrl: flag.string("url", "The address that users reach a proxy at, for terminals' links", {
      format: { pattern: /^https?:\/\/[\w.:[\]-]+\/?$/, expected: "an http or https address with no path" },
    }),
    runtime: flag.enum("runtime", RUNTIMES, "A runtime to offer; the first is the default", { repeatable: true }),
    allowHost: flag.string("host[:port]", "A private host that users may name for a sandbox, a clone or the Hub", {
      repeatable: true,
    }),
    allowEnvironment: flag.string("image", "An image that users may name, besides the default one", {
      repeatable: true,
    }),
    maxSandboxes: count("n", 32, "How many sandboxes each user may have running"),
    maxSpendUsd: flag.number("usd", [0.01, LIMITS.budgetUsd], "What each user may spend on models in a month"),
    maxMemory: flag.integer("MB", [256, 2 ** 30], "The sum of the memory limits of each user's running sandboxes"),
    maxDisk: flag.number("GB", [0.04, 2 ** 30], "The sum of the disk limits of each user's sandboxes"),
    rateLimit: count("n", 6000, "Requests a minute from each user"),
    keylessRateLimit: count("n", 600, "Requests a minute with no valid key, from each address"),
    maxBody: count("MiB", 96, "The largest request"),
    maxUpload: count("MiB", 2048, "The largest workspace upload"),
    drain: { ...SECONDS, min: 0, default: 10, description: "How long running work may go on after SIGTERM" },
  },
  examples: [
    "tangle serve",
    "tangle serve --host 0.0.0.0 --port 443 --tls-cert fullchain.pem --tls-key key.pem --runtime docker",
  ],
  check({ flags }) {
    if (flags.publicUrl && !URL.canParse(flags.publicUrl)) throw usageError("--public-url is not an address");
    if (LOOPBACK.test(flags.host) || flags.tlsCert || flags.allowHttp) return;
    throw usageError(`Plain HTTP on ${flags.host} would show every key to the network`, {
      nextStep: "Give --tls-cert and --tls-key, or --allow-http if a proxy in front adds TLS.",
    });
  },
  async run({ flags, globals, signal }) {
    const { host, port, tlsCert, tlsKey } = flags;
    const serverHome = tangleHome();
    await readConfig(serverHome);
    const env = callerEnv(process.env, (await peekConfig(serverHome)).keyNames);
    const runtimes = await offeredRuntimes(flags.runtime, env);
    flags.allowHost.forEach((await import("../engine/gateway/network-policy.ts")).parseAllowHost);
    const { startServer } = await import("../server/team/serve.ts");
    const server = await startServer({
      host,
      port,
      metricsPort: flags.metricsPort,
      tls: tlsCert && tlsKey ? { cert: await readUserText(tlsCert), key: await readUserText(tlsKey) } : undefined,
      rules: {
        serverHome,
        runtimes,
        environments: flags.allowEnvironment,
        privateHosts: flags.allowHost,
        maxSandboxes: flags.maxSandboxes,
        quotas: { spendUsd: flags.maxSpendUsd, memoryMB: flags.maxMemory, diskGB: flags.maxDisk },
        publicUrl: flags.publicUrl && new URL(flags.publicUrl).origin,
      },
      env: { ...env, TANGLE_RUNTIME: runtimes[0] },
      maxBodyBytes: flags.maxBody * MIB,
      maxUploadBytes: flags.maxUpload * MIB,
      requestsPerMinute: flags.rateLimit,
      keylessPerMinute: flags.keylessRateLimit,
      drainMs: flags.drain * 1000,
    });
    if (!globals.json) printLine(`Listening on ${server.url}`);
    if (!signal.aborted) await once(signal, "abort");
    await server.stop(`it received ${signal.reason.advice.details.signal}`);
    return { data: { url: server.url, stopped: true } };
  },
});
