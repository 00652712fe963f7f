import * as v from "valibot";
import type { Routes } from "./route.ts";
import { JsonObject, MaybeText } from "./schemas.ts";

const EngineStatus = v.object({
  pid: v.number(),
  version: v.string(),
  build: v.string(),
  home: v.string(),
  startedAt: v.string(),
  runningSandboxes: v.number(),
  /** Prompts, commands and other requests in flight. */
  activeWork: v.number(),
});
export type EngineStatus = v.InferOutput<typeof EngineStatus>;

const DoctorCheck = v.object({
  group: v.picklist(["runtimes", "agents", "credentials", "logins", "tools", "state"]),
  name: v.string(),
  ok: v.boolean(),
  detail: v.string(),
  /** The command that mends it. */
  fix: MaybeText,
});
export type DoctorCheck = v.InferOutput<typeof DoctorCheck>;

const DoctorReport = v.object({
  /** A prompt can run here with no flags: the default runtime, git, and an agent with credentials all work. */
  ok: v.boolean(),
  checks: v.array(DoctorCheck),
});
export type DoctorReport = v.InferOutput<typeof DoctorReport>;

export const DOCTOR_ROUTES = {
  "GET /v1/doctor": { summary: "Check the server's runtimes, agents and providers", reply: DoctorReport },
} satisfies Routes;

/** These are about the process that listens, so it answers them before any user's handlers. */
export const LISTENER_ROUTES = {
  "GET /health": {
    summary: "Answer 200, or 503 while stopping",
    needsNoKey: true,
    reply: v.object({ status: v.literal("ok"), version: v.string() }),
  },
  "GET /openapi.json": { summary: "Get this document", needsNoKey: true, reply: JsonObject },
  "GET /v1/engine": {
    summary: "Get the local engine's state",
    localOnly: "Looking at the engine",
    reply: EngineStatus,
  },
  "POST /v1/engine/stop": {
    summary: "Stop the local engine. While work is running, this takes `force`",
    localOnly: "Stopping the engine",
    body: v.object({ force: v.optional(v.boolean()) }),
    reply: EngineStatus,
  },
} satisfies Routes;
