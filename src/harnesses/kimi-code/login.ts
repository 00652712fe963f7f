import { addUsage, type Usage, usageOf } from "../../api/usage.ts";
import { countOf, type Fields, textOf, usageIn } from "../fields.ts";
import { type Grant, type LoginMethod, RENEWAL_MARGIN_MS, type Vendor } from "../login.ts";

const FIRST_REGION = "kimi.com";

/** A region is named by its domain. Any but the first keeps its tokens under a hash of its addresses. */
export function regionOf(domain: string): { oauthHost: string; baseUrl: string; slot: string } {
  const addresses = { oauthHost: `https://auth.${domain}`, baseUrl: `https://api.${domain}/coding/v1` };
  const hash = Bun.CryptoHasher.hash("sha256", JSON.stringify(addresses), "hex").slice(0, 16);
  return { ...addresses, slot: domain === FIRST_REGION ? "kimi-code" : `kimi-code-env-${hash}` };
}

function take(document: Fields): Grant | undefined {
  if (!textOf(document.access_token)) return undefined;
  const marginMs = Math.max(RENEWAL_MARGIN_MS, (countOf(document.expires_in) * 1000) / 2);
  return { document, renewAt: countOf(document.expires_at) * 1000 - marginMs };
}

const vendorAt = (domain: string): Vendor => ({
  provider: "kimi",
  name: domain,
  hosts: [`api.${domain}`, `auth.${domain}`],
  defaultModel: "kimi-for-coding",
  file: `credentials/${regionOf(domain).slot}.json`,
  take,
});

const stepUsage = ({ usage }: Fields): Usage =>
  usageIn(usage, ["inputOther", "output", "inputCacheRead", "inputCacheCreation"]);

export const login: LoginMethod = {
  args: ["login"],
  variable: "KIMI_CODE_HOME",
  usualFolder: ".kimi-code",
  sessionFolder: "kimi",
  vendors: [FIRST_REGION, "kimi.ai"].map(vendorAt),
  renewable: ["access_token", "refresh_token", "expires_at", "expires_in"],
  usageLog: {
    glob: "sessions/*/*/agents/*/wire.jsonl",
    marker: '"usage.record"',
    total: (lines) => lines.map(stepUsage).reduce(addUsage, usageOf()),
  },
};
