import { existsSync } from "node:fs";
import { rename } from "node:fs/promises";
import { join } from "node:path";
import * as v from "valibot";
import { TangleError } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import { oneAtATime } from "../../base/one-at-a-time.ts";
import type { EgressRule, Progress } from "../../drivers/driver.ts";
import { driverFor } from "../../drivers/registry.ts";
import { sandboxOwner } from "../../drivers/sandbox-user.ts";
import { readConfig } from "../../formats/config-file.ts";
import { treeOf } from "../../workspace/git/repository.ts";
import { VENV_MARKER } from "../../workspace/git/tool-output.ts";
import { cacheKey } from "../../workspace/snapshot/cache.ts";
import { findBuilt } from "../../workspace/snapshot/dependencies.ts";
import { layerHas } from "../../workspace/snapshot/layers.ts";
import { describeDependencies } from "../../workspace/snapshot/manifests.ts";
import type { Snapshot } from "../../workspace/snapshot/snapshot-types.ts";
import { unpackTree } from "../../workspace/tree/archive.ts";
import { namePaths } from "../../workspace/tree/paths.ts";
import { withDeadline } from "../deadline.ts";
import type { HomeContext } from "../engine.ts";
import type { Dependencies, SandboxTemplate, TemplatePlan } from "../store/templates.ts";
import { workspaceBaseOf } from "./capture.ts";
import type { Guest } from "./guest.ts";
import { howToAllow, limitOf } from "./network.ts";
import { lastLines, Script } from "./output.ts";

const SETUP_TIMEOUT_MINUTES = 30;
const WorkspacePath = v.pipe(
  v.string(),
  v.check((path) => path.split("/").every((name) => name && name !== "..")),
);
const Installed = v.object({
  paths: v.array(WorkspacePath),
  unignored: v.record(WorkspacePath, v.string()),
  edited: v.array(v.string()),
});

export const setupsFolder = (home: string): string => join(home, "setups");

const SETUP_ADVICE = "Give a command that works with --setup, or --setup true to install nothing.";

export const setupFailure = (script: Script, message: string, nextStep = SETUP_ADVICE): TangleError =>
  new TangleError("SETUP_FAILED", message, { cause: lastLines(script.output), nextStep });

function refusalAdvice(hosts: string[], network: EgressRule): string {
  const limit = limitOf(network);
  const refusal = `Set-up was refused ${hosts.join(", ")}`;
  const forSetupAlone = "For set-up alone to reach a host, list it under `registries` in config.json.";
  if (!limit) return `${refusal}, as it reaches only public addresses. ${forSetupAlone}`;
  return `${refusal}: under ${limit} it reaches only package registries and allowed hosts. ${howToAllow(hosts, network)} ${forSetupAlone}`;
}

/** Returns the exit code. `subject` begins the message if it hangs. */
export function runSetup(guest: Guest, script: Script, signal: AbortSignal, subject: string): Promise<number> {
  const expired = (): TangleError =>
    setupFailure(script, `${subject} did not finish in ${SETUP_TIMEOUT_MINUTES} minutes`);
  return withDeadline(signal, SETUP_TIMEOUT_MINUTES * 60_000, expired, (cut) => script.run(guest, cut));
}

/** A key for the files that a build sees. Included files are not in the commit, so the layers stand for them. */
async function sourceKey({ store, base, layers, included = {} }: Snapshot): Promise<string> {
  return cacheKey([await treeOf({ gitDir: store }, base), Object.keys(included).length > 0 && layers]);
}

async function install(
  context: HomeContext,
  template: SandboxTemplate,
  script: Script,
  key: string,
): Promise<Dependencies> {
  const { snapshot, setup, network } = template;
  const { home, pool, caller, signal } = context;
  const layer = join(setupsFolder(home), `${key}-${newId("run")}`);
  const { folders } = context.store;
  return folders.withDraft(setupsFolder(home), async (partial) => {
    const { paths, ...found } = await pool.useTemporary(template, caller, async (guest) => {
      const subject = `Set-up (${script.command})`;
      const exitCode = await runSetup(guest, script, signal, subject);
      const { refusedHosts } = guest.gateway;
      if (exitCode !== 0) {
        const advice = refusedHosts.length > 0 ? refusalAdvice(refusedHosts, network) : SETUP_ADVICE;
        throw setupFailure(
          script,
          `${subject} failed with exit code ${exitCode}`,
          [...guest.missedSettings, advice].join("\n"),
        );
      }
      return guest.ask(
        { op: "pack-installed", ...workspaceBaseOf({ template }), excluded: [], included: snapshot.included },
        signal,
        async (stream) => {
          const installed = v.parse(Installed, await stream.message());
          await unpackTree(stream.bytes(), partial, { owner: sandboxOwner });
          return { ...installed, refusedHosts };
        },
      );
    });
    folders.record(layer, Date.now());
    await rename(partial, layer);
    const outputs = setup ? findBuilt(join(layer, "workspace"), paths) : [];
    const built = outputs.length > 0 ? { paths: outputs, from: await sourceKey(snapshot) } : undefined;
    return { layer, excluded: paths, ...found, built };
  });
}

/** What is installed in the source, if it works in the sandbox. A Python environment needs its own interpreter too. */
function portableLayer({ snapshot, runtime }: TemplatePlan): string | undefined {
  const { dependencyLayer: layer, excluded } = snapshot;
  if (!layer || driverFor(runtime).usesHostTools) return layer;
  return excluded.some((path) => layerHas(layer, join(path, VENV_MARKER))) ? undefined : layer;
}

/**
 * The host's installed dependencies where they work in the sandbox; else set-up's.
 * That runs once for each set of manifests or, if it builds, for each state of the source.
 */
export async function prepareDependencies(
  context: HomeContext,
  plan: TemplatePlan,
  progress: Progress,
): Promise<Dependencies> {
  const { snapshot, setup, runtime, machine, env } = plan;
  const own: Dependencies = { layer: portableLayer(plan), excluded: [] };
  const available = { ...snapshot, dependencyLayer: own.layer };
  const { manifestHash, defaultCommand, installed } = await describeDependencies(available, snapshot.base);
  const command = setup ?? (installed ? undefined : defaultCommand);
  if (!command) return own;

  // The user's own command may build from the source, so two sources never share its result.
  // Two uploaded folders never share one either, since they may belong to different people.
  const source = snapshot.folderId ?? (setup && (snapshot.sourcePath ?? snapshot.id));
  // What was set up with a secret may hold it, and so must not serve a sandbox from which it is withheld.
  const included = [Object.keys(snapshot.included ?? {}), snapshot.withheld ?? []];
  const network = { ...plan.network, registries: (await readConfig(context.home)).registries };
  // What set-up leaves depends on what it could reach, so a result never crosses from one limit to another.
  const limit = limitOf(network) ? [network] : [];
  const inputs = [
    command,
    manifestHash,
    source,
    included,
    own.layer,
    runtime,
    machine,
    env,
    ...limit,
    ...(plan.secrets ?? []),
  ];
  const key = Bun.SHA256.hash(JSON.stringify(inputs), "hex").slice(0, 24);
  const id = `setup:${key}`;
  return oneAtATime(`${id} in ${context.home}`, async () => {
    let dependencies = context.store.caches.get(id)?.dependencies;
    const isStale = dependencies?.built && dependencies.built.from !== (await sourceKey(snapshot));
    if (isStale || !dependencies?.layer || !existsSync(dependencies.layer)) {
      await progress.step(`Setting up: ${command}`);
      const script = new Script(command, progress.output);
      dependencies = await install(context, { ...plan, network, dependencies: own }, script, key);
    }
    context.store.caches.put({ id, usedAt: Date.now(), dependencies });
    return dependencies;
  });
}

export function setupWarnings({ edited = [], refusedHosts = [] }: Dependencies, network: EgressRule): string[] {
  const warnings = refusedHosts.length > 0 ? [refusalAdvice(refusedHosts, network)] : [];
  if (edited.length === 0) return warnings;
  const lost = `Set-up's changes to ${namePaths(edited)} are not kept: only its new files are.`;
  return [...warnings, `${lost} Make them in the source.`];
}
