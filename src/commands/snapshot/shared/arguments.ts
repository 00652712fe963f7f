import type { Argument } from "../../../cli/flags.ts";

export const SNAPSHOT = { description: "A snapshot's id" } as const satisfies Argument;
