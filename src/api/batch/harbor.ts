// A task in Harbor's format, as it is once its folder has been read, and what its tests award.
import * as v from "valibot";
import { Text } from "../../base/validate.ts";
import { Env, NetworkRule, Resources, TimeoutMs } from "../sandbox.ts";

const Absolute = v.pipe(Text, v.startsWith("/", "must be an absolute path"));

/** `from` is a path in environment/, and `to` is as in a Dockerfile. */
const Copy = v.strictObject({ from: Text, to: Text });
export type Copy = v.InferOutput<typeof Copy>;

/** A Dockerfile that can be followed with no image. */
const PlainDockerfile = v.strictObject({
  workdir: Absolute,
  folders: v.array(Absolute),
  copies: v.array(Copy),
  env: Env,
});
export type PlainDockerfile = v.InferOutput<typeof PlainDockerfile>;

export const HarborTask = v.strictObject({
  /** On the local engine's machine. It has environment/, tests/ and solution/. */
  folder: Absolute,
  /** With none, environment/Dockerfile is built. */
  image: v.optional(Text),
  workdir: v.optional(Absolute),
  /** Made once the sandbox has started. */
  copies: v.array(Copy),
  /** How the `local` runtime lays it out, or why it cannot. */
  local: v.union([PlainDockerfile, Text]),
  network: NetworkRule,
  resources: Resources,
  env: Env,
  testEnv: Env,
  solutionEnv: Env,
  hasSolution: v.boolean(),
  buildTimeoutMs: TimeoutMs,
  testTimeoutMs: TimeoutMs,
});
export type HarborTask = v.InferOutput<typeof HarborTask>;

export const Score = v.object({
  /** It passes at 1. Where reward.json has no `reward`, this is its lowest number. */
  reward: v.number(),
  /** All of reward.json. */
  rewards: v.optional(v.record(v.string(), v.number())),
});
export type Score = v.InferOutput<typeof Score>;
