// Bundles the page from its source. A build replaces this module with the result.
import { join } from "node:path";
import { PARTS_STYLE, THEME } from "../style.ts";

export async function bundlePage(): Promise<{ script: string; style: string }> {
  const { outputs } = await Bun.build({
    entrypoints: ["main.tsx", "styles/index.css"].map((file) => join(import.meta.dir, "app", file)),
    target: "browser",
    minify: true,
    jsx: { runtime: "automatic", importSource: "preact", development: false },
    define: { "process.env.NODE_ENV": '"production"' },
  });
  const textOf = async (ending: string): Promise<string> =>
    (await outputs.find(({ path }) => path.endsWith(ending))?.text()) ?? "";
  return { script: await textOf(".js"), style: THEME + PARTS_STYLE + (await textOf(".css")) };
}
