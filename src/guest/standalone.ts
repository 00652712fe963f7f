// The entry point of a guest that is compiled by itself, for a platform that is not the engine's.
import { runHooks } from "./hook-runner/main.ts";
import { runGuest } from "./main.ts";

const [, role, ...args] = process.argv.slice(2);
await (role === "hooks" ? runHooks(args) : runGuest([]));
