/** GET /v1/engine. POST /v1/engine/stop {force?} answers IN_PROGRESS while work is running, unless forced. */
export interface EngineStatus {
  pid: number;
  version: string;
  build: string;
  home: string;
  startedAt: string;
  runningSandboxes: number;
  /** Prompts, commands and other requests in flight. */
  activeWork: number;
}

export interface DoctorCheck {
  group: "runtimes" | "agents" | "credentials" | "logins" | "tools" | "state";
  name: string;
  ok: boolean;
  detail: string;
  /** The command that mends it. */
  fix?: string;
}

/** GET /v1/doctor. */
export interface DoctorReport {
  /** A prompt can run here with no flags: the default runtime, git, and an agent with credentials all work. */
  ok: boolean;
  checks: DoctorCheck[];
}
