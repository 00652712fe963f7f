// The flags that name the user's bucket, and the pair with which a key is given without showing on a command line.
import type { Storage } from "../../api/storage.ts";
import { secretValue } from "../../cli/ask.ts";
import { type FlagValues, flag, needing, usageError } from "../../cli/flags.ts";

/** From the variable that `<flag>-env` names, or from stdin with `<flag>-stdin`. */
export async function keyFrom(name: string, variable: string | undefined, isOnStdin: boolean, signal: AbortSignal) {
  if (!variable && !isOnStdin) return undefined;
  const key = variable ? process.env[variable] : await secretValue(`Value for ${name}`, signal);
  // The name is not repeated, as it may be the key itself.
  if (!key?.trim())
    throw usageError(variable ? `${name}-env names a variable that is not set` : `${name}-stdin got nothing`);
  return key.trim();
}

export const STORAGE_FLAGS = {
  storageBucket: flag.string("name", "Keep snapshots in this S3-compatible bucket of yours"),
  ...needing("storageBucket", {
    storageType: flag.enum("type", ["s3", "gcs", "r2"], "Its kind"),
    storageEndpoint: flag.string("url", "Its address, if it is not at Amazon or Google"),
    storageRegion: flag.string("region", "Its region"),
    storagePrefix: flag.string("path", "The folder in it"),
    storageAccessKeyId: flag.string("id", "The id of its key. Unset: AWS_ACCESS_KEY_ID"),
    storageSecretAccessKeyEnv: flag.string("variable", "The variable with that key. Unset: AWS_SECRET_ACCESS_KEY"),
    storageSecretAccessKeyStdin: flag.boolean("Read that key from stdin", { conflicts: ["storageSecretAccessKeyEnv"] }),
  }),
};

export async function storageOf(
  flags: FlagValues<typeof STORAGE_FLAGS>,
  signal: AbortSignal,
): Promise<Storage | undefined> {
  const {
    storageBucket: bucket,
    storageType: type = "s3",
    storageAccessKeyId: accessKeyId = process.env.AWS_ACCESS_KEY_ID,
  } = flags;
  if (!bucket) return undefined;
  const given = await keyFrom(
    "--storage-secret-access-key",
    flags.storageSecretAccessKeyEnv,
    flags.storageSecretAccessKeyStdin,
    signal,
  );
  const secretAccessKey = given ?? process.env.AWS_SECRET_ACCESS_KEY;
  if (!accessKeyId || !secretAccessKey)
    throw usageError("--storage-bucket needs a key", {
      nextStep: "Add --storage-access-key-id and --storage-secret-access-key-env.",
    });
  const { storageEndpoint: endpoint, storageRegion: region, storagePrefix: prefix } = flags;
  return { type, bucket, endpoint, region, prefix, credentials: { accessKeyId, secretAccessKey } };
}
