import type { CallerEnv } from "../../base/local-engine.ts";
import type { RemoteRules } from "../../engine/engine.ts";

export interface ServerSettings {
  host: string;
  port: number;
  tls?: { cert: string; key: string };
  rules: RemoteRules;
  /** The operator's keys, PATH and proxies. */
  env: CallerEnv;
  maxBodyBytes: number;
  maxUploadBytes: number;
  requestsPerMinute: number;
  drainMs: number;
}
