import { setDefaultTimeout } from "bun:test";
import { TEST_TIMEOUT_MS } from "../../scripts/test.mjs";

function refuse(): never {
  console.error(
    "Only *.unit.test.ts may run here. The rest start real agents, so they run with no network and none of your keys.\n" +
      "Run `npm test`, or `npm test -- --no-checks <filter>` for some of them without Biome and tsc.",
  );
  process.exit(1);
}

// bunfig.toml leaves the other tests out, but a flag can bring them back.
if (process.env.TANGLE_TEST_ISOLATED !== "1") {
  Bun.plugin({ name: "unit tests only", setup: (build) => build.onLoad({ filter: /(?<!\.unit)\.test\.ts$/ }, refuse) });
}

// Bun applies this to the first file only, so a run of several also needs `--timeout`.
setDefaultTimeout(TEST_TIMEOUT_MS);
