// What the drivers that run an image share.

import { TangleError } from "../base/errors.ts";
import { tryRead } from "../base/try-read.ts";
import { SYSTEM_PATH } from "./tool-variables.ts";

const IMAGE_NAME = /^[a-z0-9][\w.:@-]*(\/[a-z0-9][\w.:@-]*)*$/i;

export function checkImageName(environment: string | undefined, fix?: string): void {
  if (!environment || IMAGE_NAME.test(environment)) return;
  throw new TangleError("USAGE", `--environment cannot take "${environment}"`, {
    nextStep: "Name an image, such as node:24.",
    fix,
  });
}

/** The environment of commands, from an image's `NAME=value` pairs. */
export function imageEnvironment(variables: string[]): Record<string, string> {
  const pairs = variables.map((pair) => pair.split(/=(.*)/s).slice(0, 2));
  return { PATH: SYSTEM_PATH.join(":"), ...Object.fromEntries(pairs.filter(([name]) => name !== "HOME")) };
}

export function explainGuestFailure(stderr: string): string {
  if (/libstdc\+\+|: _Z\w+: symbol not found/.test(stderr))
    return "the image has no libstdc++ (on Alpine: apk add libstdc++)";
  return stderr.trim() || "the guest exited without a word";
}

/** A daemon's or a cluster's answer with a failing HTTP status. */
export function refusal(who: string, status: number, body: string, nextStep?: string): TangleError {
  const cause = tryRead(() => JSON.parse(body).message) ?? body.trim().slice(0, 500);
  return new TangleError("RUNTIME_UNAVAILABLE", `${who} refused`, {
    cause,
    nextStep,
    details: { refusedWith: status },
  });
}

export const statusOf = (thrown: unknown): unknown => TangleError.from(thrown).advice.details?.refusedWith;

// For `.catch`: these refusals give `undefined`.
export const ifMissing = (thrown: unknown): undefined => ignoring(404, thrown);
export const ifExists = (thrown: unknown): undefined => ignoring(409, thrown);

function ignoring(status: number, thrown: unknown): undefined {
  if (statusOf(thrown) !== status) throw thrown;
}
