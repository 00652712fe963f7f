// The user's own bucket for snapshots.
import * as v from "valibot";
import { Text } from "../base/validate.ts";

export const Storage = v.pipe(
  v.object({
    type: v.optional(v.picklist(["s3", "gcs", "r2"]), "s3"),
    bucket: v.pipe(v.string(), v.regex(/^[\w.-]+$/, "must be a bucket's name")),
    endpoint: v.optional(v.pipe(v.string(), v.regex(/^https?:\/\/[^\s@]+$/, "must be an http or https URL"))),
    region: v.optional(Text),
    prefix: v.optional(v.string()),
    credentials: v.object({ accessKeyId: Text, secretAccessKey: Text }),
  }),
  v.check(({ type, endpoint }) => type !== "r2" || Boolean(endpoint), "r2 needs an endpoint"),
);
export type Storage = v.InferOutput<typeof Storage>;
