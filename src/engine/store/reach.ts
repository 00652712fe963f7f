/** How a sandbox can be reached from outside. */
export interface Reach {
  ssh?: { publicKeys: string[] };
  webTerminal?: boolean;
}
