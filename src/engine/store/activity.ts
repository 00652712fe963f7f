/** What a sandbox's record keeps for reports. */
export interface Activity {
  refusedHosts?: string[];
}
