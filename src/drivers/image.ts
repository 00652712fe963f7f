// What the drivers that run an image share.
import { TangleError } from "../base/errors.ts";

const IMAGE_NAME = /^[a-z0-9][\w.:@-]*(\/[a-z0-9][\w.:@-]*)*$/i;
const USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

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
  return { PATH: USUAL_PATH, ...Object.fromEntries(pairs.filter(([name]) => name !== "HOME")) };
}

export function explainGuestFailure(stderr: string): string {
  if (/libstdc\+\+|: _Z\w+: symbol not found/.test(stderr))
    return "the image has no libstdc++ (on Alpine: apk add libstdc++)";
  return stderr.trim() || "the guest exited without a word";
}
