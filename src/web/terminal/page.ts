// The terminal's page: one response that holds all it needs, and may connect only to its own socket.
import fitAddon from "@xterm/addon-fit/lib/addon-fit.js" with { type: "text" };
import unicodeAddon from "@xterm/addon-unicode11/lib/addon-unicode11.js" with { type: "text" };
import xtermStyle from "@xterm/xterm/css/xterm.css" with { type: "text" };
import xterm from "@xterm/xterm/lib/xterm.js" with { type: "text" };
import { THEME } from "../style.ts";
import style from "./terminal.css" with { type: "text" };
import viewer from "./viewer.js" with { type: "text" };

const SCRIPT = [xterm, fitAddon, unicodeAddon, viewer].join("\n;").replace(/^\/\/# sourceMappingURL=.*$/gm, "");
const SCRIPT_HASH = Bun.SHA256.hash(SCRIPT, "base64");

export interface TerminalPage {
  sandbox: string;
  program: string;
  session: string;
  socketOrigin: string;
  socketPath: string;
}

export function terminalPage(page: TerminalPage): Response {
  const [sandbox, program, session] = [page.sandbox, page.program, page.session].map(Bun.escapeHTML);
  const html = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${program} · ${sandbox}</title>
<link rel="icon" href="data:,">
<style>${xtermStyle}${THEME}${style}</style>
<header>
  <strong>tangle</strong>
  <span>${sandbox}</span>
  <span class="program">${program}</span>
  <span class="quiet session">${session}</span>
  <span class="quiet" id="viewers"></span>
  <span id="state" role="status">connecting</span>
</header>
<main><div id="terminal" data-socket="${Bun.escapeHTML(page.socketPath)}"></div></main>
<script>${SCRIPT}</script>
</html>`;
  const policy = [
    "default-src 'none'",
    `script-src 'sha256-${SCRIPT_HASH}'`,
    // xterm.js writes its own style elements.
    "style-src 'unsafe-inline'",
    `connect-src ${page.socketOrigin}`,
    "img-src data:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
  ];
  const headers = {
    "content-type": "text/html; charset=utf-8",
    "content-security-policy": policy.join("; "),
    // The address holds the token.
    "referrer-policy": "no-referrer",
    "cache-control": "no-store",
    "x-content-type-options": "nosniff",
  };
  return new Response(html, { headers });
}
