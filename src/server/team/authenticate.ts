import { TangleError } from "../../base/errors.ts";
import { bearerOf, findGrant, isFleetToken } from "../../engine/fleets/tokens.ts";
import { type Keys, statusOf } from "./keys.ts";
import type { Users } from "./users.ts";

export interface Identity {
  user: string;
  /** For the log: the key's id, or the fleet of a token. */
  credential: string;
}

const refusal = (what: string): TangleError =>
  new TangleError("UNAUTHORIZED", what, {
    nextStep: "Ask the server's operator for a key, from `tangle serve keys create`.",
    fix: "tangle auth login",
  });

/** Says whose request it is. A fleet token's scope is for that user's engine to enforce. */
export function authenticate(request: Request, keys: Keys, users: Users): Identity {
  const secret = bearerOf(request);
  if (!secret) throw refusal("This server needs a key");
  if (isFleetToken(secret)) {
    for (const { name, engine } of users.all()) {
      const grant = findGrant(engine, secret);
      if (grant && keys.vouchesFor(name, grant.mintedAt ?? 0))
        return { user: name, credential: `fleet:${grant.fleetId}` };
    }
    throw new TangleError("UNAUTHORIZED", "The fleet token is unknown or has expired");
  }
  const key = keys.find(secret);
  if (!key) throw refusal("This server does not know that key");
  const status = statusOf(key);
  if (status !== "active") throw refusal(status === "expired" ? "That key has expired" : "That key has been revoked");
  return { user: key.name, credential: key.keyId };
}
