export interface PreviewRecord {
  id: string;
  name?: string;
  /** In the sandbox. */
  port: number;
  token: string;
  /** The port on this machine that it last had, which the next engine tries first. */
  listenPort?: number;
}

/** How a sandbox can be reached from outside. */
export interface Reach {
  /** Stored keys are looked up at each connection, so that deleting one takes its access away. */
  ssh?: { publicKeys: string[]; keyIds: string[] };
  webTerminal?: boolean;
  previews?: PreviewRecord[];
}
