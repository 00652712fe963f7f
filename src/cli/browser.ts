/** An opener that has not failed by now is taken to be the browser itself. */
const OPENER_GRACE_MS = 1500;

function opener(): string | undefined {
  const { BROWSER, DISPLAY, WAYLAND_DISPLAY } = process.env;
  if (BROWSER) return BROWSER;
  if (process.platform === "darwin") return "open";
  // With no desktop, xdg-open would start a text browser that has no terminal.
  return DISPLAY || WAYLAND_DISPLAY ? "xdg-open" : undefined;
}

/** Resolves to whether a browser seems to have opened. */
export async function openInBrowser(url: string): Promise<boolean> {
  const program = Bun.which(opener() ?? "");
  if (!program) return false;
  try {
    const child = Bun.spawn([program, url], { stdio: ["ignore", "ignore", "ignore"], detached: true });
    child.unref();
    return (await Promise.race([child.exited, Bun.sleep(OPENER_GRACE_MS).then(() => 0)])) === 0;
  } catch {
    return false;
  }
}
