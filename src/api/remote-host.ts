// What the client knows of a host before it has talked to it.

/** `tangle serve` puts its version in this header of every answer. A host that does not is taken for the hosted service. */
export const SERVER_HEADER = "x-tangle-server";

export const HOSTED_URL = "https://sandbox.tangle.tools";
/** Where the hosted service has its keys and its Hub. */
export const PLATFORM_URL = "https://id.tangle.tools";
