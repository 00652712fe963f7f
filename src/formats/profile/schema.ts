import * as v from "valibot";
import { Effort, Harness, Permissions, ToolSwitches } from "./agent-fields.ts";
import { Confidential, Connections, Count, Knowledge, Positive, ProxySecrets, Seats } from "./hosted-fields.ts";
import { McpServer } from "./mcp-server.ts";
import { advise, checkedBy, fields, listOf, mapOf, Quantity, rule, Switch, Words } from "./shapes.ts";
import { EnvValues, Metadata, Ref } from "./values.ts";

export type { Decision, ReasoningEffort } from "./agent-fields.ts";
export type { McpServer } from "./mcp-server.ts";
export type { InlineRef, Ref, Value } from "./values.ts";

const Prose = v.optional(Words);
const Refs = v.optional(listOf(Ref));

const Prompt = fields(
  { systemPrompt: Prose, appendSystemPrompt: Prose, instructions: v.optional(listOf(Words)) },
  {
    instead: () =>
      'Write {"appendSystemPrompt":"…"} to add to the agent\'s own, or {"systemPrompt":"…"} to replace it.',
  },
);

const Model = v.pipe(
  fields(
    {
      default: Prose,
      small: Prose,
      provider: Prose,
      reasoningEffort: v.optional(Effort),
      maxVisibleOutputTokens: v.optional(Count),
      maxReasoningTokens: v.optional(Count),
      maxTotalOutputTokens: v.optional(Count),
      metadata: Metadata,
    },
    {
      instead: (input) => `Write {"default":${JSON.stringify(typeof input === "string" ? input : "provider/model")}}.`,
      misplaced: {
        model: "Did you mean default?",
        name: "Did you mean default?",
        effort: "Did you mean reasoningEffort?",
      },
    },
  ),
  rule((model) =>
    (["maxVisibleOutputTokens", "maxReasoningTokens"] as const)
      .filter((limit) => (model[limit] ?? 0) > (model.maxTotalOutputTokens ?? Number.POSITIVE_INFINITY))
      .map((limit) => ({
        path: [limit],
        message: advise("is above maxTotalOutputTokens", "Lower it, or raise the total."),
      })),
  ),
);

const mode = {
  description: Prose,
  prompt: Prose,
  model: Prose,
  tools: ToolSwitches,
  permissions: Permissions,
  metadata: Metadata,
};

const Resources = fields({
  files: v.optional(listOf(fields({ path: Words, resource: Ref, executable: v.optional(Switch) }))),
  tools: Refs,
  skills: Refs,
  agents: Refs,
  commands: Refs,
  instructions: v.optional(checkedBy(v.union([Words, Ref]), (input) => (typeof input === "string" ? Words : Ref))),
  knowledge: v.optional(Knowledge),
  failOnError: v.optional(Switch),
});

const Hook = fields({
  command: Words,
  timeoutMs: v.optional(Positive),
  blocking: v.optional(Switch),
  matcher: Prose,
  env: v.optional(EnvValues),
});

const under = (parent: string, ...keys: string[]): Record<string, string> =>
  Object.fromEntries(keys.map((key) => [key, `Move it to ${parent}.${key}.`]));

export const AgentProfile = v.pipe(
  fields(
    {
      name: Prose,
      description: Prose,
      version: Prose,
      tags: v.optional(listOf(Words)),
      prompt: v.optional(Prompt),
      model: v.optional(Model),
      harness: v.optional(Harness),
      seats: v.optional(Seats),
      permissions: Permissions,
      tools: ToolSwitches,
      mcp: v.optional(mapOf(McpServer)),
      connections: v.optional(Connections),
      proxySecrets: v.optional(ProxySecrets),
      subagents: v.optional(mapOf(fields({ ...mode, maxSteps: v.optional(Quantity) }))),
      modes: v.optional(mapOf(fields(mode))),
      resources: v.optional(Resources),
      hooks: v.optional(mapOf(listOf(Hook))),
      confidential: v.optional(Confidential),
      metadata: Metadata,
      extensions: v.optional(mapOf(mapOf(v.unknown()))),
    },
    {
      instead: () => 'The smallest useful profile is {"harness":"codex"}.',
      misplaced: {
        ...under("prompt", "systemPrompt", "appendSystemPrompt", "instructions"),
        ...under("model", "provider", "reasoningEffort"),
        ...under("resources", "skills", "files", "commands"),
        agents: "Did you mean subagents?",
        backend: "Did you mean harness?",
        mcpServers: "Did you mean mcp?",
        $schema: "Remove it, and link the schema in your editor's settings.",
      },
    },
  ),
  rule(({ seats, harness, model }) => {
    const first = seats?.[0];
    const stated = { harness, provider: model?.provider, model: model?.default };
    return (["harness", "provider", "model"] as const)
      .filter((field) => first && stated[field] !== undefined && stated[field] !== first[field])
      .map((field) => ({
        path: ["seats", 0, field],
        message: advise(`differs from the profile's own ${field}`, `Make both ${stated[field]}.`),
      }));
  }),
);
export type AgentProfile = v.InferOutput<typeof AgentProfile>;
