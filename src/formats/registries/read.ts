import { messageOf } from "../../base/errors.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import { readCargo, readGo, readMaven } from "./compiled.ts";
import { readJavaScript } from "./javascript.ts";
import { readPython } from "./python.ts";
import { RegistrySettings } from "./settings.ts";

/** Each replaces the system's list of authorities, for the programs that read it. */
export const BUNDLE_VARIABLES = [
  "SSL_CERT_FILE",
  "REQUESTS_CA_BUNDLE",
  "CURL_CA_BUNDLE",
  "PIP_CERT",
  "CARGO_HTTP_CAINFO",
  "GIT_SSL_CAINFO",
];

export function readCertificates(caller: CallerEnv): RegistrySettings {
  const settings = new RegistrySettings(caller);
  for (const path of new Set([...BUNDLE_VARIABLES, "NODE_EXTRA_CA_CERTS"].map((name) => caller[name])))
    settings.trust(path);
  return settings;
}

/** The user's registries and certificates, from where each tool reads them. A bad setting stops no sandbox. */
export function readRegistries(caller: CallerEnv): RegistrySettings {
  const settings = readCertificates(caller);
  const readers = { JavaScript: readJavaScript, Python: readPython, Cargo: readCargo, Go: readGo, Maven: readMaven };
  for (const [name, read] of Object.entries(readers)) {
    try {
      read(settings);
    } catch (error) {
      settings.warnings.push(`Your ${name} registries do not reach the sandbox: ${messageOf(error)}`);
    }
  }
  settings.hidePathTokens();
  return settings;
}
