// The secret in a link to a preview or a terminal.
import { randomBytes, timingSafeEqual } from "node:crypto";

export const newLinkToken = (): string => randomBytes(24).toString("base64url");

const digest = (text: string): Uint8Array => Bun.SHA256.hash(text) as Uint8Array;

/** Compares digests, so that the time it takes tells nothing of the token, not even its length. */
export const isSameToken = (offered: string, token: string): boolean => timingSafeEqual(digest(offered), digest(token));
