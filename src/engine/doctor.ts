import { basename, relative } from "node:path";
import type { DoctorCheck, DoctorReport } from "../api/engine.ts";
import { TangleError } from "../base/errors.ts";
import { AGENT_PACKAGES } from "../base/names.ts";
import { type Driver, SILENT } from "../drivers/driver.ts";
import { chooseDriver } from "../drivers/registry.ts";
import type { Config } from "../formats/config.ts";
import { readConfig } from "../formats/config-file.ts";
import type { Harness } from "../harnesses/harness.ts";
import { allHarnesses, HARNESSES } from "../harnesses/registry.ts";
import type { Context, HomeContext } from "./engine.ts";
import { checkProvider, hasCredentials, knownProviders, type Provider } from "./gateway/providers.ts";
import { loginAdvice } from "./logins/failures.ts";
import { allLogins, type LoginPlaces } from "./logins/find.ts";
import { offeredDrivers } from "./remote/offers.ts";
import { prepareTemplate } from "./sandboxes/create.ts";
import type { Guest } from "./sandboxes/guest.ts";
import { unrecordedWork } from "./store/reconcile.ts";
import { agentsIn, expectedAgents, notInstalled, versionIn } from "./turns/installed-agents.ts";
import { selectAgent } from "./turns/select-agent.ts";

/** `probe` says what works, or throws what does not. */
async function check(
  group: DoctorCheck["group"],
  name: string,
  probe: () => string | Promise<string>,
): Promise<DoctorCheck> {
  try {
    return { group, name, ok: true, detail: await probe() };
  } catch (thrown) {
    const { summary: problem, advice } = TangleError.from(thrown);
    // Show the next step only when it says more than the command that fixes the problem.
    const detail =
      advice.nextStep && (group === "runtimes" || !advice.fix) ? `${problem}. ${advice.nextStep}` : problem;
    return { group, name, ok: false, detail, fix: advice.fix };
  }
}

/** Without a running sandbox, as when the runtime is broken or has no image yet, agents are found but not run. */
async function checkAgents(
  { home, caller, signal }: Pick<Context, "home" | "caller" | "signal">,
  config: Config,
  driver: Driver,
  guest?: Guest,
): Promise<DoctorCheck[]> {
  const agents =
    guest && !driver.usesHostTools ? await agentsIn(guest, config, signal) : expectedAgents(driver, caller);
  const untried = driver.usesHostTools ? "installed, not tried" : "comes with the default image, not tried";
  const probe = async (harness: Harness): Promise<string> => {
    if (!driver.usesHostTools && !guest && !(harness.id in AGENT_PACKAGES))
      throw notInstalled([harness], { where: "in the sandbox" });
    if (!agents.has(harness)) throw notInstalled([harness], agents);
    const version = guest ? await versionIn(guest, harness.executable, harness.install) : untried;
    const { provider, login } = selectAgent({ type: harness.id }, { home, caller, config, agents });
    return `${version}, using ${login ? `its ${provider.name} login` : provider.name}`;
  };
  return Promise.all(allHarnesses(config).map((harness) => check("agents", harness.id, () => probe(harness))));
}

function describeCredentials(provider: Provider): string {
  const { keyVariable, baseUrl } = provider;
  if (!hasCredentials(provider)) {
    throw new TangleError("CREDENTIALS_MISSING", `${keyVariable} is not set`, { fix: `export ${keyVariable}=<key>` });
  }
  checkProvider(provider);
  return `${keyVariable ? `${keyVariable} is set` : "needs no key"}, for ${new URL(baseUrl).host}`;
}

function listLogins(harness: Harness, places: LoginPlaces): DoctorCheck[] {
  const logins = allLogins(harness, places).map(
    ({ account, vendor, source }): DoctorCheck => ({
      group: "logins",
      name: account ? `${harness.id} --account ${account}` : harness.id,
      ok: true,
      detail: `${vendor.provider}, from ${source}`,
    }),
  );
  if (logins.length > 0 || !harness.login?.usesKeychain || process.platform !== "darwin") return logins;
  return [{ group: "logins", name: harness.id, ok: false, detail: `To ${loginAdvice(harness)}` }];
}

/** Throws if the database is damaged. */
function checkState({ home, store }: Pick<Context, "home" | "store">): DoctorCheck[] {
  store.check();
  return unrecordedWork(home, store).map((folder) => ({
    group: "state",
    name: basename(folder),
    ok: false,
    detail: `The database has no record of ${relative(home, folder)} in the Tangle home. It stays until you delete it.`,
  }));
}

/** Tries each thing for real, in a sandbox of the default runtime, but calls no model. */
export async function diagnose(context: HomeContext): Promise<DoctorReport> {
  const { caller, pool } = context;
  const state = checkState(context);
  const config = await readConfig(context.home);
  const usual = chooseDriver(undefined, caller);
  let agents: DoctorCheck[] | undefined;
  const tryUsual = async (): Promise<string> => {
    const detail = await usual.check(caller, context.home);
    if ((await usual.hasDefaultImage?.(caller)) === false)
      return `${detail}; the default, with its image built on first use`;
    const template = await prepareTemplate(context, {}, SILENT);
    const git = await pool.useTemporary(template, caller, async (guest) => {
      agents = await checkAgents(context, config, usual, guest);
      return versionIn(guest, "git", "sudo apt-get install git");
    });
    return `${detail}, with git ${git}; the default`;
  };
  const runtimes = await Promise.all(
    offeredDrivers(context).map((driver) =>
      check("runtimes", driver.id, driver === usual ? tryUsual : () => driver.check(caller, context.home)),
    ),
  );
  agents ??= await checkAgents(context, config, usual);
  const credentials = await Promise.all(
    knownProviders(caller, config).map((one) => check("credentials", one.name, () => describeCredentials(one))),
  );
  const ok = runtimes.some((one) => one.name === usual.id && one.ok) && agents.some((one) => one.ok);
  const logins = Object.values(HARNESSES).flatMap((harness) => listLogins(harness, context));
  return { ok, checks: [...runtimes, ...agents, ...credentials, ...logins, ...state] };
}
