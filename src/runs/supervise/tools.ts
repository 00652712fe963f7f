// What the supervisor's model can do.

import { once } from "node:events";
import { toJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";
import { checkError, proofLines } from "../../api/proof.ts";
import type { ToolCall, Worker } from "../../api/supervisor-log.ts";
import { TangleError } from "../../base/errors.ts";
import { validate } from "../../base/validate.ts";
import { verifyChanges } from "../../engine/checks/verify.ts";
import type { RunTools } from "../../engine/engine.ts";
import { findSandbox } from "../../engine/sandboxes/records.ts";
import { isOpen, MAX_CORRECTIONS, type Roles, unreadFindings, workerToResume } from "./roles.ts";
import type { Supervision } from "./supervision.ts";
import type { Team } from "./team.ts";

const NAMED_TESTS = 30;
const SHOWN_CHARACTERS = 2000;
/** In a role, the answer may be all of the work. */
const SHOWN_CHARACTERS_IN_ROLE = 20_000;
/** Some agents give up on an MCP call after a minute. */
const AGENT_PATIENCE_MS = 55_000;
const SHOWN_FILES = 50;
/** The model can act on these. Any other error ends the run. */
const REFUSALS = /^(VALIDATION_ERROR|CONCURRENT_LIMIT|BUDGET_EXHAUSTED)$/;

interface ToolUse {
  run: Supervision;
  team: Team;
  /** Where the call is in the conversation. */
  cause: string;
}

interface Tool {
  description: string;
  schema: v.GenericSchema;
  use(input: unknown, toolUse: ToolUse): Promise<object>;
}

function tool<const Entries extends v.ObjectEntries>(
  description: string,
  entries: Entries,
  use: (input: v.InferOutput<v.ObjectSchema<Entries, undefined>>, toolUse: ToolUse) => Promise<object>,
): Tool {
  const schema = v.object(entries);
  return {
    description,
    schema,
    use: (input, toolUse) => use(validate(schema, input, "VALIDATION_ERROR", "Bad input"), toolUse),
  };
}

const Words = v.pipe(v.string(), v.regex(/\S/));
const refusal = (message: string): TangleError => new TangleError("VALIDATION_ERROR", message);

function findWorker({ workers }: Supervision, id: string): Worker {
  const worker = workers.get(id);
  if (!worker) throw refusal(`There is no worker ${id}`);
  return worker;
}

const alreadyAsked = ({ run, cause }: ToolUse): Worker | undefined =>
  [...run.workers.values()].find(({ turns }) => turns.some((turn) => turn.cause === cause));

export function describeWorker({ refusedMaps }: Supervision, worker: Worker): object {
  const { workerId, label, role, status, message, activity, usage, notes } = worker;
  const refusals = [...refusedMaps.values()].flatMap((map) => (map.workerId === workerId ? map.reason : []));
  const mapRefused = refusals.join("\n").slice(0, SHOWN_CHARACTERS) || undefined;
  const shown = message.slice(-(role ? SHOWN_CHARACTERS_IN_ROLE : SHOWN_CHARACTERS));
  const notMerged = notes?.join("\n").slice(0, SHOWN_CHARACTERS);
  return { workerId, label, role, status, activity, message: shown, notMerged, mapRefused, tokens: usage.totalTokens };
}

function chooseRole({ roles }: Supervision, wanted: string | undefined): string | undefined {
  if (!roles) return undefined;
  const names = roles.workers.map(({ name }) => name);
  const role = wanted ?? (names.length === 1 ? names[0] : undefined);
  if (role === undefined || !names.includes(role)) throw refusal(`role must be one of ${names.join(", ")}`);
  return role;
}

/** A result that the supervisor's role objects to is sent back, at most as often as a worker's. Then the run stops. */
async function requireFit(run: Supervision, summary: string): Promise<void> {
  const objection = await run.roles?.lead.objection?.(summary);
  if (!objection) return;
  run.record({ type: "objected" });
  if (run.objections > MAX_CORRECTIONS) run.record({ type: "ended", ending: { status: "unfit", summary: objection } });
  throw refusal(objection);
}

/** The note that a graph's continuation sends a result back with. A resumed run is given the same one. */
async function noteOn({ run, cause }: ToolUse, summary: string): Promise<string | undefined> {
  const last = run.sentBack.at(-1);
  if (last?.cause === cause) return last.note;
  const sentBack = await run.roles?.sendBack?.(run, summary);
  if (sentBack) run.record({ type: "sent-back", cause, ...sentBack });
  return sentBack?.note;
}

const TOOLS: Record<string, Tool> = {
  spawn_worker: tool(
    "Start a coding agent on its own copy of the work merged so far. It knows only what `task` says.",
    {
      task: Words,
      label: v.optional(Words),
      role: v.optional(Words),
      continuity: v.optional(v.picklist(["fresh", "resume"])),
    },
    async ({ role: wanted, continuity, ...work }, toolUse) => {
      const { run, team, cause } = toolUse;
      const asked = alreadyAsked(toolUse);
      if (asked) return { workerId: asked.workerId };
      const role = chooseRole(run, wanted);
      const earlier = workerToResume(run, role, continuity);
      if (earlier) await team.steer(earlier, work.task, cause);
      return { workerId: earlier?.workerId ?? (await team.spawn({ ...work, role }, cause)) };
    },
  ),
  observe_agent: tool("See what a worker is doing now.", { workerId: Words }, async ({ workerId }, { run }) =>
    describeWorker(run, findWorker(run, workerId)),
  ),
  steer_agent: tool(
    "Give a worker a new instruction, or answer its question. A running worker is interrupted first.",
    { workerId: Words, instruction: Words },
    async ({ workerId, instruction }, toolUse) => {
      if (!alreadyAsked(toolUse))
        await toolUse.team.steer(findWorker(toolUse.run, workerId), instruction, toolUse.cause);
      return { workerId, status: "running" };
    },
  ),
  await_event: tool("Wait until a worker finishes, fails or asks a question.", {}, async (_input, { run, team }) => {
    const impatient = run.plan.lead ? [] : [once(AbortSignal.timeout(AGENT_PATIENCE_MS), "abort").then(() => true)];
    while (run.eventsSeen === run.events.length && team.busy)
      if (await Promise.race([team.nextStop(), ...impatient])) break;
    await team.afterMerges();
    const ids = new Set(run.events.slice(run.eventsSeen));
    run.eventsSeen = run.events.length;
    return {
      events: [...ids].map((id) => describeWorker(run, findWorker(run, id))),
      running: team.running,
      mergedFiles: run.head.files.slice(0, SHOWN_FILES).map(({ path }) => path),
    };
  }),
  cancel_worker: tool(
    "Stop a worker and drop its unmerged work.",
    { workerId: Words },
    async ({ workerId }, { run, team }) => {
      const worker = findWorker(run, workerId);
      await team.cancel(worker);
      return { workerId, status: worker.status };
    },
  ),
  submit_result: tool(
    "Deliver the merged work. The user's check runs first, if there is one.",
    { summary: v.optional(v.string(), "") },
    async ({ summary }, toolUse) => {
      const { run, team } = toolUse;
      await team.afterMerges();
      const open = [...run.workers.values()].find(isOpen);
      if (open) throw refusal(`${open.workerId} is not merged (${open.status}): await, steer or cancel it first`);
      if (unreadFindings(run)) throw refusal("An analyst or a map's join has reported: read it with await_event first");
      await requireFit(run, summary);
      const note = await noteOn(toolUse, summary);
      if (note) return { error: note };
      const { context, plan, head } = run;
      if (plan.verify && !run.verification) {
        const { template } = findSandbox(context, plan.sandboxId);
        const verification = await verifyChanges(context, template, head, plan.verify, { task: plan.task });
        run.record({ type: "verified", changesId: head.id, verification });
      }
      const check = run.checked?.verification;
      if (check && !check.passed) {
        const { exitCode, output, protectedChanged } = check;
        const shown = output.slice(-SHOWN_CHARACTERS);
        const [error, tests] = [checkError(check).message, proofLines(check, NAMED_TESTS)];
        return { error, exitCode, tests, output: shown, putBackForTheCheck: protectedChanged };
      }
      run.record({ type: "ended", ending: { status: "completed", summary } });
      return { submitted: true };
    },
  ),
  stop: tool(
    "Give up, when the task cannot be done.",
    { reason: v.optional(v.string(), "") },
    async ({ reason }, { run }) => {
      run.record({ type: "ended", ending: { status: "stopped", summary: reason, starved: run.starved } });
      return { stopped: true };
    },
  ),
};

/** Only a team with roles offers the choice of one, and of resuming its conversation. */
export function toolSpecs(roles?: Roles): RunTools["specs"] {
  return Object.entries(TOOLS).map(([name, { description, schema }]) => {
    const { $schema, properties: { role, continuity, ...properties } = {}, ...parameters } = toJsonSchema(schema);
    if (role && roles?.workers.length) properties.role = { type: "string", enum: roles.workers.map((one) => one.name) };
    if (continuity && roles) properties.continuity = continuity;
    return { name, description, parameters: { ...parameters, properties } };
  });
}

export async function useTool({ name, input }: ToolCall, toolUse: ToolUse): Promise<string> {
  try {
    if (!Object.hasOwn(TOOLS, name)) throw refusal(`There is no tool ${name}`);
    return JSON.stringify(await TOOLS[name]?.use(input, toolUse));
  } catch (thrown) {
    const { code, summary } = TangleError.from(thrown);
    if (!REFUSALS.test(code)) throw thrown;
    if (code === "BUDGET_EXHAUSTED") toolUse.run.starved = true;
    return JSON.stringify({ error: summary });
  }
}
