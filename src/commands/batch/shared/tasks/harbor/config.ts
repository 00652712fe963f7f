// task.toml, as Harbor 0.26 reads it.
import * as v from "valibot";
import type { HarborTask } from "../../../../../api/batch/harbor.ts";
import { Resources } from "../../../../../api/sandbox.ts";
import { messageOf } from "../../../../../base/errors.ts";
import { fieldsOf } from "../../../../../base/fields.ts";
import { LIMITS } from "../../../../../base/names.ts";
import { tryRead } from "../../../../../base/try-read.ts";
import { describeIssue, Text } from "../../../../../base/validate.ts";

/** What is wrong with a task, and where. */
export class Fault extends Error {}

const DEFAULT_AGENT_SECONDS = 3600;
const MB_BY_UNIT: Record<string, number> = { G: 1024, M: 1, K: 1 / 1024 };

/** Harbor takes a number in quotes too. */
const Figure = v.pipe(
  v.unknown(),
  v.transform((given) => (typeof given === "string" && /^\s*\d+(\.\d+)?\s*$/.test(given) ? Number(given) : given)),
  v.number("must be a number"),
);
const Seconds = v.pipe(Figure, v.gtValue(0, "must be above 0"));
const Size = v.pipe(
  v.string(),
  v.trim(),
  v.toUpperCase(),
  v.regex(/^\d+(\.\d+)?[GMK]$/, 'must be a size such as "2G" or "512M"'),
  v.transform((size) => Math.floor(Number.parseFloat(size) * (MB_BY_UNIT[size.slice(-1)] as number))),
);
const Variables = v.optional(
  v.record(v.pipe(v.string(), v.regex(/^[A-Za-z_]\w*$/, "must be a variable name")), v.string("must be in quotes")),
  {},
);

/** A field that is refused, but for the values that ask for nothing. */
const refused = (why: string, ...harmless: unknown[]) =>
  v.optional(v.custom((given) => harmless.some((one) => Bun.deepEquals(one, given)), `cannot be honoured: ${why}`));

const HOST = /^(\*\.)?[\w.-]+$/;
const NETWORK = {
  network_mode: v.optional(v.picklist(["public", "no-network", "allowlist"])),
  allowed_hosts: v.optional(v.array(v.pipe(v.string(), v.trim(), v.regex(HOST, "must be a name or an IPv4 address")))),
};
const PHASE = { ...NETWORK, user: refused("a task runs as root", "root", "0", 0) };
const SAME_PLACE = "the tests run where the agent worked";

const Config = v.object({
  ...v.entriesFromList(["version", "schema_version", "task", "metadata", "source"], v.optional(v.unknown())),
  steps: refused("a task has one step", []),
  artifacts: v.optional(v.array(v.unknown()), []),
  agent: v.optional(v.object({ ...PHASE, timeout_sec: v.optional(Seconds, DEFAULT_AGENT_SECONDS) }), {}),
  solution: v.optional(v.object({ env: Variables }), {}),
  verifier: v.optional(
    v.object({
      ...PHASE,
      timeout_sec: v.optional(Seconds, 600),
      env: Variables,
      environment_mode: refused(SAME_PLACE, "shared"),
      environment: refused(SAME_PLACE),
      collect: refused("no command is run to collect artifacts", []),
    }),
    {},
  ),
  environment: v.optional(
    v.object({
      ...NETWORK,
      allow_internet: v.optional(v.boolean()),
      build_timeout_sec: v.optional(Seconds, 600),
      docker_image: v.optional(v.string()),
      workdir: v.optional(v.pipe(Text, v.startsWith("/", "must be an absolute path"))),
      env: Variables,
      cpus: v.optional(v.pipe(Figure, Resources.entries.cpuCores.wrapped)),
      memory_mb: v.optional(v.pipe(Figure, Resources.entries.memoryMB.wrapped)),
      memory: v.optional(v.pipe(Size, Resources.entries.memoryMB.wrapped)),
      storage_mb: v.optional(v.pipe(Figure, v.minValue(11))),
      storage: v.optional(v.pipe(Size, v.minValue(11))),
      os: refused("tasks run on Linux", "linux", "Linux"),
      gpus: refused("a task gets no GPU", 0),
      gpu_types: v.optional(v.unknown()),
      tpu: refused("a task gets no TPU"),
      mcp_servers: refused("a task cannot give the agent MCP servers", []),
      skills_dir: refused("a task cannot give the agent skills"),
      healthcheck: refused("nothing is started for it to wait for"),
    }),
    {},
  ),
});

/** The line that sets a dotted key, or else the nearest table around it. */
function lineOf(text: string, key: string): number | undefined {
  let table = "";
  const names = text.split("\n").map((line) => {
    const [, header, name] = /^\s*(?:\[+([^\]]+)\]|([^#=]+)=)/.exec(line) ?? [];
    if (header) table = `${header}.`;
    return header || name ? `${table}${name ? `${name}.` : ""}`.replace(/[\s"']/g, "") : "";
  });
  for (let parts = key.split("."); parts.length > 0; parts = parts.slice(0, -1)) {
    const at = names.findIndex((name) => name.startsWith(`${parts.join(".")}.`));
    if (at >= 0) return at + 1;
  }
  return undefined;
}

function parseToml(text: string, path: string): object {
  try {
    return Bun.TOML.parse(text);
  } catch (thrown) {
    const lines = text.split("\n", 2000);
    const good = lines.findLastIndex((_, count) => tryRead(() => Bun.TOML.parse(lines.slice(0, count).join("\n"))));
    throw new Fault(`${path}, line ${good + 1}: it is not TOML (${messageOf(thrown).replace(/:? *["'`].*/s, "")})`);
  }
}

export interface Reading {
  /** What --env gives, which is all that a task may ask for. */
  given: Record<string, string>;
  /** Filled in: by the name of each that was asked for, whether the agent's environment asked. */
  asked: Map<string, boolean>;
  warn(message: string): void;
}

type Settings = Omit<HarborTask, "folder" | "copies" | "local" | "hasSolution"> & { timeoutMs: number };

export function readConfig(text: string, path: string, { given, asked, warn }: Reading): Settings {
  const placeOf = (key: string): string => (lineOf(text, key) ? `${path}, line ${lineOf(text, key)}` : path);
  const fault = (key: string, why: string): Fault => new Fault(`${placeOf(key)}: ${key}: ${why}`);
  const written = fieldsOf(parseToml(text, path));
  const parsed = v.safeParse(Config, written);
  if (!parsed.success)
    throw new Fault(
      parsed.issues.map((issue) => `${placeOf(v.getDotPath(issue) ?? "")}: ${describeIssue(issue)}`).join("\n"),
    );
  const { agent, verifier, environment, solution, artifacts } = parsed.output;

  const unknown = (fields: unknown, known: object, within: string): string[] =>
    Object.keys(fieldsOf(fields)).flatMap((key) => (key in known ? [] : within + key));
  const tables = Object.entries({ agent, verifier, environment, solution });
  for (const key of [
    ...unknown(written, parsed.output, ""),
    ...tables.flatMap(([name, known]) => unknown(written[name], known, `${name}.`)),
  ])
    warn(`${placeOf(key)}: ${key} has no effect, here or in Harbor`);
  if (artifacts.length > 0) warn(`${placeOf("artifacts")}: artifacts are not collected`);

  const { allow_internet, allowed_hosts = [] } = environment;
  const mode = environment.network_mode ?? (allow_internet === false ? "no-network" : "public");
  if (mode !== "allowlist" && allowed_hosts.length > 0)
    throw fault("environment.allowed_hosts", 'needs network_mode = "allowlist"');
  for (const [name, { network_mode = mode, allowed_hosts: own }] of Object.entries({ agent, verifier })) {
    if (network_mode !== mode || (own && !Bun.deepEquals(own, allowed_hosts)))
      throw fault(`${name}.network_mode`, "cannot be honoured: the rule of [environment] holds throughout");
  }

  function resolved(table: string, variables: Record<string, string>): Record<string, string> {
    const entries = Object.entries(variables).map(([key, value]) => {
      const [, name, otherwise] = /^\$\{([^}:]+)(?::-(.*))?\}$/.exec(value) ?? [];
      if (!name) return [key, value];
      asked.set(name, asked.get(name) || table === "environment");
      const found = Object.hasOwn(given, name) ? given[name] : otherwise;
      if (found !== undefined) return [key, found];
      throw fault(`${table}.env.${key}`, `asks for your ${name}. To let the task have it, add --env ${name}=<value>`);
    });
    return Object.fromEntries(entries);
  }
  const inMs = (seconds: number): number => Math.min(Math.ceil(seconds * 1000), LIMITS.timeoutMs);
  const storageMB = environment.storage_mb ?? environment.storage;
  return {
    image: environment.docker_image || undefined,
    workdir: environment.workdir,
    network: { mode: mode === "public" || allowed_hosts.length > 0 ? "public" : "none", allowHosts: allowed_hosts },
    resources: {
      cpuCores: environment.cpus,
      memoryMB: environment.memory_mb ?? environment.memory,
      diskGB: storageMB && storageMB / 1024,
    },
    env: resolved("environment", environment.env),
    testEnv: resolved("verifier", verifier.env),
    solutionEnv: resolved("solution", solution.env),
    timeoutMs: inMs(agent.timeout_sec),
    buildTimeoutMs: inMs(environment.build_timeout_sec),
    testTimeoutMs: inMs(verifier.timeout_sec),
  };
}
