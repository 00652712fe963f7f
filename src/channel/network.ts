/** Joins the stream to a port on the sandbox's loopback. */
export type NetworkRequest = { op: "connect"; port: number };
