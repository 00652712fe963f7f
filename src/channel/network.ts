/** Answers once it has reached this port on the sandbox's loopback, and then carries that connection's bytes. */
interface ToPort {
  to: "port";
  port: number;
}

/** Carries one connection to an `sshd` of its own, whose complaints come as stderr. */
export interface ToSsh {
  to: "ssh";
  jobId: string;
  publicKeys: string[];
  /** What its commands run with. */
  env: Record<string, string>;
  shell: string;
}

/** Answers with the `DevServer` of this folder. */
interface ToDevServer {
  to: "dev-server";
  cwd: string;
}

export interface DevServer {
  /** How the project starts it. */
  command?: string;
  /** Where it answers, if it is running. */
  port?: number;
}

/** Set to its folder for a dev server that the engine starts, to find it by. */
export const DEV_SERVER_VARIABLE = "TANGLE_DEV_SERVER";

export type NetworkRequest = { op: "connect" } & (ToPort | ToSsh | ToDevServer);
