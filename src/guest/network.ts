import type { NetworkRequest } from "../channel/network.ts";
import type { Layout } from "../channel/protocol.ts";
import type { Stream } from "../channel/stream.ts";
import type { Jobs } from "./jobs.ts";

export async function serveNetwork(
  _request: NetworkRequest,
  _stream: Stream,
  _guest: { jobs: Jobs; layout: Layout },
): Promise<void> {}
