import { KINDS, largeRequests, peakMemory, startForgetfulProvider } from "../../test/server/large-requests.ts";
import { startServer } from "../../test/server/support.ts";
import type { Group } from "../benchmark.ts";

const MEBIBYTES = 90;

export const bodies: Group = async function* () {
  await using provider = startForgetfulProvider();
  for (const kind of KINDS) {
    for (const count of [8, 80]) {
      // A new server each time, as a peak is never reset.
      await using server = await startServer({ env: provider.env });
      const statuses = await (await largeRequests(server, MEBIBYTES))[kind](count);
      const ours = `${Math.round(peakMemory(server.pid()))} MiB peak RSS`;
      yield { what: `${count} large ${kind}`, ours, result: `answered ${[...new Set(statuses)].join(", ")}` };
    }
  }
};
