import type { Configuration, GatewayAccess, TurnSetup } from "../harness.ts";
import { KEY_VARIABLE, PROVIDER_NAME, sdkBaseUrl } from "../models.ts";
import { toml } from "../toml.ts";

const gatewaySettings = (gateway: GatewayAccess): object => ({
  model_provider: PROVIDER_NAME,
  [`model_providers.${PROVIDER_NAME}`]: {
    name: PROVIDER_NAME,
    base_url: sdkBaseUrl(gateway),
    env_key: KEY_VARIABLE,
    wire_api: "responses",
  },
});

export function configure({ systemPrompt, model, gateway, sessionDir, extras }: TurnSetup): Configuration {
  const codexHome = `${sessionDir}/codex`;
  const systemFile = `${sessionDir}/system-prompt.md`;
  const config = toml({
    model_instructions_file: systemPrompt && systemFile,
    // A login shell would reset PATH, and so lose the toolchain.
    allow_login_shell: false,
    check_for_update_on_startup: false,
    "analytics.enabled": false,
    "features.plugins": false,
    "features.daemon_auto_start": false,
    "features.unbounded_connection_retries": false,
    ...(gateway ? gatewaySettings(gateway) : { cli_auth_credentials_store: "file" }),
    ...extras?.settings,
  });
  return {
    args: model ? [`--model=${model}`] : [],
    env: { CODEX_HOME: codexHome, ...(gateway && { [KEY_VARIABLE]: gateway.key }) },
    files: { [`${codexHome}/config.toml`]: config, ...(systemPrompt && { [systemFile]: systemPrompt }) },
  };
}
