// Makes a sandbox look to tools like the user's own machine.
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { tryRead } from "../base/try-read.ts";
import type { Channel } from "../channel/channel.ts";
import { type Furnish, type Layout, TRUST_FILES } from "../channel/protocol.ts";
import { listenForConnections } from "./bridge.ts";

const RECORD = ".tangle/furnished.json";
const SYSTEM_BUNDLES = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/cert.pem", "/etc/ssl/cert.pem"];

/** A JKS file of trusted certificates. Java reads one with no password, and then checks no digest. */
function javaTrustStore(bundle: string): Buffer {
  const sized = (bytes: Buffer, width: number): Buffer => Buffer.concat([number(bytes.length, width), bytes]);
  const number = (value: number, width: number): Buffer =>
    Buffer.from(value.toString(16).padStart(width * 2, "0"), "hex");
  const entries = Array.from(bundle.matchAll(/-BEGIN CERTIFICATE-+([^-]+)/g), ([, base64 = ""], at) => {
    const [kind, alias, date] = [number(2, 4), sized(Buffer.from(`${at}`), 2), number(0, 8)];
    return Buffer.concat([kind, alias, date, sized(Buffer.from("X.509"), 2), sized(Buffer.from(base64, "base64"), 4)]);
  });
  return Buffer.concat([number(0xfeedfeed, 4), number(2, 4), number(entries.length, 4), ...entries, Buffer.alloc(20)]);
}

async function trustFiles({ certificates, forJava }: Furnish): Promise<Record<string, string | Buffer>> {
  if (certificates.length === 0) return {};
  const system = SYSTEM_BUNDLES.find((path) => existsSync(path));
  const usual = system ? readFileSync(system, "utf8") : (await import("node:tls")).rootCertificates.join("\n");
  const extra = `${certificates.join("\n")}\n`;
  const bundle = `${usual}\n${extra}`;
  return {
    [TRUST_FILES.extra]: extra,
    [TRUST_FILES.bundle]: bundle,
    ...(forJava && { [TRUST_FILES.java]: javaTrustStore(bundle) }),
  };
}

/** pnpm refuses to add to a `node_modules` that names another store. */
function pnpmState({ pnpm }: Furnish, { workspace }: Layout): Record<string, string> {
  if (!pnpm) return {};
  const path = join(workspace, pnpm.root, "node_modules/.modules.yaml");
  const state = tryRead(() => readFileSync(path, "utf8"));
  const moved = state?.replace(/(?<=storeDir"?: "?)\/.*(?=\/v\d+)/, () => pnpm.store);
  return moved && moved !== state ? { [path]: moved } : {};
}

/** Those of the user's settings that nothing in the sandbox has written itself, and a record of them for the next start. */
function untouchedFiles({ files }: Furnish, { home }: Layout): Record<string, string> {
  const read = (path: string): string | undefined => tryRead(() => readFileSync(join(home, path), "utf8"));
  const earlier: Record<string, string> = tryRead(() => JSON.parse(read(RECORD) ?? "")) ?? {};
  const isOurs = (path: string): boolean => [undefined, earlier[path]].includes(read(path));
  const ours = Object.fromEntries(Object.entries(files).filter(([path]) => isOurs(path)));
  return { ...ours, [RECORD]: JSON.stringify(ours) };
}

/** Returns warnings. Nothing here may keep a sandbox from starting, as its work could then not be read. */
export async function furnish(request: Furnish, layout: Layout, channel: Channel): Promise<string[]> {
  const warnings: string[] = [];
  function place(path: string, make: (at: string) => void): void {
    const at = path.startsWith("/") ? path : join(layout.home, path);
    try {
      mkdirSync(dirname(at), { recursive: true });
      rmSync(at, { force: true });
      make(at);
    } catch {
      warnings.push(`${at} could not be written in the sandbox.`);
    }
  }
  const files = { ...untouchedFiles(request, layout), ...(await trustFiles(request)), ...pnpmState(request, layout) };
  for (const [path, content] of Object.entries(files)) place(path, (at) => writeFileSync(at, content));
  for (const [path, target] of Object.entries(request.links)) place(path, (at) => symlinkSync(target, at));
  for (const [port, host] of Object.entries(request.forwards)) {
    const listen = (hostname: string): number | undefined =>
      tryRead(() => listenForConnections(channel, { op: "forward", host }, { hostname, port: Number(port) }));
    if (!listen("127.0.0.1"))
      warnings.push(`${host} is reached only through the proxy: the sandbox cannot open that port.`);
    listen("::1");
  }
  return warnings;
}
