import { setDefaultTimeout } from "bun:test";
import { TEST_TIMEOUT_MS } from "../../scripts/test.mjs";

if (process.env.TANGLE_TEST_ISOLATED !== "1") {
  console.error(
    "These tests start real agents, so they run only with no network and none of your keys.\n" +
      "Run `npm test`, or `npm test -- --no-checks <filter>` for some of them without Biome and tsc.",
  );
  process.exit(1);
}

// Bun applies this to the first file only, so a run of several also needs `--timeout`.
setDefaultTimeout(TEST_TIMEOUT_MS);
