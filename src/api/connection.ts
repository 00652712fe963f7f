import * as v from "valibot";

export const ReachRequest = v.object({
  sshEnabled: v.nullish(v.boolean()),
  sshPublicKeys: v.nullish(v.array(v.string())),
  sshKeyIds: v.nullish(v.array(v.string())),
  webTerminalEnabled: v.nullish(v.boolean()),
});
export type ReachRequest = v.InferOutput<typeof ReachRequest>;

export const Connection = v.object({});
export type Connection = v.InferOutput<typeof Connection>;
