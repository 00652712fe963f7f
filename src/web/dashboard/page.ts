// Serves the dashboard: one document for every view's address, its script and its style.
import { PAGE_PATH, type PageHost } from "../../api/dashboard.ts";
import { bundlePage } from "./bundle.ts";

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "connect-src 'self'",
  "img-src data:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join("; ");

const HEADERS = {
  "content-security-policy": POLICY,
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
};

const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" fill="none" stroke="#7c63f0" stroke-width="2.6"><circle cx="9" cy="9" r="6"/><circle cx="15" cy="15" r="6"/></svg>`;

/** Named by its content, so that a browser may keep it for good. */
const assetOf = (text: string, ending: string, type: string) => ({
  path: `${PAGE_PATH}/assets/${Bun.hash(text).toString(36)}${ending}`,
  text,
  type,
});

const assets = bundlePage().then(({ script, style }) => ({
  script: assetOf(script, ".js", "text/javascript"),
  style: assetOf(style, ".css", "text/css"),
}));

const reply = (text: string, type: string, cache: string, status = 200): Response =>
  new Response(text, {
    status,
    headers: { ...HEADERS, "content-type": `${type}; charset=utf-8`, "cache-control": cache },
  });

export async function answerPage({ method, url }: Request, host: PageHost): Promise<Response> {
  const { pathname } = new URL(url);
  const { script, style } = await assets;
  const asset = [script, style].find(({ path }) => path === pathname);
  if (!/^(GET|HEAD)$/.test(method) || (!asset && pathname.startsWith(`${PAGE_PATH}/assets/`)))
    return reply("There is nothing here.\n", "text/plain", "no-store", 404);
  if (asset) return reply(asset.text, asset.type, "max-age=31536000, immutable");
  const html = `<!doctype html>
<html lang="en" data-host="${host}">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>tangle</title>
<link rel="icon" href="data:image/svg+xml,${encodeURIComponent(ICON)}">
<link rel="stylesheet" href="${style.path}">
<script type="module" src="${script.path}"></script>
<body><noscript>The dashboard needs JavaScript. \`tangle runs list\` shows the same runs.</noscript>
</html>`;
  return reply(html, "text/html", "no-store");
}
