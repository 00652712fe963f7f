// The entry point of a guest that is compiled by itself, for a platform that is not the engine's.
import { runGuest } from "./main.ts";

await runGuest([]);
