import { TangleError } from "../contract/errors.ts";
import { type CallerEnv, tangleHome } from "../contract/local-engine.ts";
import { readUserText } from "../contract/user-file.ts";

export interface TargetOptions {
  local?: boolean;
  baseUrl?: string;
  apiKey?: string;
}

export type LocalTarget = { kind: "local"; home: string; env: CallerEnv };
export type RemoteTarget = {
  kind: "remote";
  home: string;
  env: CallerEnv;
  baseUrl: string;
  apiKey(): Promise<string | undefined>;
};
export type Target = LocalTarget | RemoteTarget;

/** A key alone never makes a command remote: the user has to name a host. */
export function chooseTarget(options: TargetOptions, env: CallerEnv = process.env): Target {
  const named = Object.entries({
    "--base-url": options.baseUrl,
    TANGLE_BASE_URL: env.TANGLE_BASE_URL,
    SANDBOX_BASE_URL: env.SANDBOX_BASE_URL,
  }).find(([, value]) => value);
  if (options.local || !named) return { kind: "local", home: tangleHome(env), env };

  const url = URL.parse(named[1] as string);
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new TangleError("USAGE", `Invalid value for ${named[0]}`, { cause: "it must be an http or https URL" });
  }
  const apiKey = async (): Promise<string | undefined> => {
    // The file is read for each request, so that a rotated key is picked up.
    const file = env.TANGLE_API_KEY_FILE;
    const key = (options.apiKey ?? (file ? await readUserText(file) : env.TANGLE_API_KEY))?.trim();
    if (!key || /^[!-~]+$/.test(key)) return key;
    throw new TangleError("UNAUTHORIZED", "The API key is malformed", { cause: "it must be one word of ASCII" });
  };
  return {
    kind: "remote",
    home: tangleHome(env),
    env,
    baseUrl: url.origin + url.pathname.replace(/(\/v1)?\/*$/, ""),
    apiKey,
  };
}
