// A server's settings, and where it keeps its state: beside the local engine's, sharing only config.json with it.

import { mkdirSync, rmSync, symlinkSync } from "node:fs";
import { join, relative } from "node:path";
import type { CallerEnv } from "../../base/local-engine.ts";
import type { RemoteRules } from "../../engine/engine.ts";
import { prepareHome } from "../../engine/private-home.ts";
import { configPath } from "../../formats/config-file.ts";

export interface ServerSettings {
  host: string;
  port: number;
  metricsPort?: number;
  tls?: { cert: string; key: string };
  rules: RemoteRules;
  /** The operator's keys, PATH and proxies. */
  env: CallerEnv;
  maxBodyBytes: number;
  maxUploadBytes: number;
  requestsPerMinute: number;
  /** From each address, with no valid key. */
  keylessPerMinute: number;
  drainMs: number;
}

export const serverFolder = (home: string): string => join(home, "server");
export const usersFolder = (home: string): string => join(serverFolder(home), "users");
export const userFolder = (home: string, name: string): string => join(usersFolder(home), name);

export function prepareServerFolder(home: string): string {
  const folder = serverFolder(home);
  prepareHome(folder);
  return folder;
}

/** A Tangle home of the user's own, whose config is the server's. */
export function prepareUserFolder(home: string, name: string): string {
  const folder = userFolder(home, name);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  rmSync(configPath(folder), { force: true });
  symlinkSync(relative(folder, configPath(home)), configPath(folder));
  return folder;
}
