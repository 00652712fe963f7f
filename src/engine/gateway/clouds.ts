// The clouds that an agent's own variables send it to. Work that is meant for one never goes to another account.
import { TangleError } from "../../base/errors.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import type { Harness } from "../../harnesses/harness.ts";
import { headerLines, keyIn, type Provider, withKey } from "./providers.ts";

type Described = Omit<Provider, "apis">;

const isOn = (value: string | undefined): boolean => /^(1|true|yes|on)$/i.test(value?.trim() ?? "");

function missing(choice: string, variables: string, nextStep?: string): TangleError {
  return new TangleError("CREDENTIALS_MISSING", `${choice} is set, but ${variables} is not`, {
    nextStep: nextStep ?? `Set it, or unset ${choice}.`,
  });
}

function bedrock(caller: CallerEnv, choice: string): Described {
  if (!caller.AWS_BEARER_TOKEN_BEDROCK && !caller.ANTHROPIC_AUTH_TOKEN?.trim()) {
    const nextStep =
      "Create a Bedrock API key. Access keys, profiles and roles are not supported, as they sign each request.";
    throw missing(choice, "AWS_BEARER_TOKEN_BEDROCK", nextStep);
  }
  // Only a gateway of the user's own takes an Anthropic token.
  const forms = isOn(caller.CLAUDE_CODE_SKIP_BEDROCK_AUTH) ? { ANTHROPIC_AUTH_TOKEN: "authorization" } : undefined;
  const region = caller.AWS_REGION || caller.AWS_DEFAULT_REGION || "us-east-1";
  return {
    name: "bedrock",
    pricedAs: "aws",
    baseUrl: caller.ANTHROPIC_BEDROCK_BASE_URL || `https://bedrock-runtime.${region}.amazonaws.com`,
    ...keyIn(caller, { AWS_BEARER_TOKEN_BEDROCK: "authorization", ...forms }),
    cloud: { name: "bedrock", region },
  };
}

function vertex(caller: CallerEnv, choice: string): Described {
  const project = caller.ANTHROPIC_VERTEX_PROJECT_ID || caller.GOOGLE_CLOUD_PROJECT;
  if (!project) throw missing(choice, "ANTHROPIC_VERTEX_PROJECT_ID");
  const forms = isOn(caller.CLAUDE_CODE_SKIP_VERTEX_AUTH) ? { ANTHROPIC_AUTH_TOKEN: "authorization" } : undefined;
  const key = keyIn(caller, { CLOUDSDK_AUTH_ACCESS_TOKEN: "authorization", ...forms });
  if (!caller[key.keyVariable as string]) {
    const nextStep =
      "Set it to what `gcloud auth print-access-token` prints. Application default credentials are not supported.";
    throw missing(choice, "CLOUDSDK_AUTH_ACCESS_TOKEN", nextStep);
  }
  const region = caller.CLOUD_ML_REGION || "us-east5";
  const ofRegion = /^(us|eu)$/.test(region) ? `aiplatform.${region}.rep` : `${region}-aiplatform`;
  const host = `${region === "global" ? "aiplatform" : ofRegion}.googleapis.com`;
  const baseUrl = caller.ANTHROPIC_VERTEX_BASE_URL || `https://${host}/v1`;
  return { name: "vertex", pricedAs: "google", baseUrl, ...key, cloud: { name: "vertex", region, project } };
}

function foundry(caller: CallerEnv, choice: string): Described {
  const { ANTHROPIC_FOUNDRY_BASE_URL: own, ANTHROPIC_FOUNDRY_RESOURCE: resource } = caller;
  if (!own && !resource) throw missing(choice, "ANTHROPIC_FOUNDRY_RESOURCE");
  const key = keyIn(caller, { ANTHROPIC_FOUNDRY_API_KEY: "x-api-key", ANTHROPIC_FOUNDRY_AUTH_TOKEN: "authorization" });
  if (!caller[key.keyVariable as string]) {
    const nextStep = "Set it, or ANTHROPIC_FOUNDRY_AUTH_TOKEN. Azure's default credential chain is not supported.";
    throw missing(choice, "ANTHROPIC_FOUNDRY_API_KEY", nextStep);
  }
  const baseUrl = own || `https://${resource}.services.ai.azure.com/anthropic`;
  return { name: "foundry", pricedAs: "anthropic", baseUrl, ...key, cloud: { name: "foundry" } };
}

const SUPPORTED: Record<string, typeof bedrock> = {
  CLAUDE_CODE_USE_BEDROCK: bedrock,
  CLAUDE_CODE_USE_VERTEX: vertex,
  CLAUDE_CODE_USE_FOUNDRY: foundry,
};

export const chosenCloud = ({ cloudVariables = [] }: Harness, caller: CallerEnv): string | undefined =>
  cloudVariables.find((name) => isOn(caller[name]));

/** Throws for a cloud, or a way of signing in to one, that the gateway lacks. */
export function cloudProvider(choice: string, caller: CallerEnv): Provider {
  const describe = SUPPORTED[choice];
  if (!describe) {
    throw new TangleError("UNSUPPORTED", `${choice} cannot be honoured`, {
      cause: "the gateway does not speak to that service",
      nextStep: "Unset it to use a key, or name a provider in --model.",
    });
  }
  const headers = headerLines(caller.ANTHROPIC_CUSTOM_HEADERS);
  return withKey(caller, { ...describe(caller, choice), apis: ["messages"], headers });
}
