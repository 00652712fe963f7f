import { usageOf } from "../contract/usage.ts";
import { failure, sessionEvents, textEvents, wholeMessageEvents } from "./events.ts";
import { contentText, countOf, type Fields, fieldsOf, listOf, textOf } from "./fields.ts";
import type { AgentEvent, Harness, Launch, TurnReader, TurnSetup } from "./harness.ts";
import { withoutSlashCommand } from "./prompt.ts";

const TOKEN_FIELDS = ["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"];

/** Sub-agents and side calls ask for Claude models by tier, which another vendor's endpoint does not have. */
function tierOverrides(model: string | undefined): Record<string, string> {
  if (!model || /claude|^(haiku|sonnet|opus)/.test(model)) return {};
  return Object.fromEntries(["HAIKU", "SONNET", "OPUS"].map((tier) => [`ANTHROPIC_DEFAULT_${tier}_MODEL`, model]));
}

function launch({ prompt, systemPrompt, model, gateway, resume, sessionDir }: TurnSetup): Launch {
  const systemFile = `${sessionDir}/system-prompt.md`;
  return {
    args: [
      "--print",
      "--output-format=stream-json",
      "--verbose",
      "--include-partial-messages",
      "--dangerously-skip-permissions",
      // Otherwise a resumed session keeps the system prompt of its first turn.
      "--system-prompt-snapshot=off",
      ...(model ? [`--model=${model}`] : []),
      ...(resume ? [`--resume=${resume}`] : []),
      ...(systemPrompt ? [`--system-prompt-file=${systemFile}`] : []),
    ],
    env: {
      ANTHROPIC_BASE_URL: gateway.url,
      ANTHROPIC_API_KEY: gateway.key,
      CLAUDE_CONFIG_DIR: `${sessionDir}/claude`,
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      DISABLE_AUTOUPDATER: "1",
      // Without it, root may not skip permissions.
      IS_SANDBOX: "1",
      ...tierOverrides(model),
    },
    files: systemPrompt ? { [systemFile]: systemPrompt } : {},
    stdin: withoutSlashCommand(prompt),
  };
}

function toolEndEvents(block: Fields): AgentEvent[] {
  if (block.type !== "tool_result") return [];
  const output = contentText(block.content);
  return [{ type: "tool-end", id: textOf(block.tool_use_id), output, failed: block.is_error === true }];
}

function costEvents(line: Fields): AgentEvent[] {
  const tokens = Object.values(fieldsOf(line.modelUsage))
    .flatMap((model) => TOKEN_FIELDS.map((name) => countOf(fieldsOf(model)[name])))
    .reduce((sum, count) => sum + count, 0);
  return tokens > 0 ? [{ type: "cost", total: { usd: countOf(line.total_cost_usd), tokens } }] : [];
}

function tallyEvents(line: Fields): AgentEvent[] {
  const counts = fieldsOf(line.usage);
  const usage = usageOf({
    inputTokens: countOf(counts.input_tokens),
    outputTokens: countOf(counts.output_tokens),
    cacheReadInputTokens: countOf(counts.cache_read_input_tokens),
    cacheCreationInputTokens: countOf(counts.cache_creation_input_tokens),
  });
  const denials = listOf(line.permission_denials).map(
    ({ tool_name }): AgentEvent => ({ type: "denied", tool: textOf(tool_name) }),
  );
  return [{ type: "usage", usage }, ...costEvents(line), ...denials];
}

function verdict({ is_error, subtype, result, errors }: Fields): AgentEvent {
  // An API error comes with the subtype "success".
  if (is_error !== true && !textOf(subtype).startsWith("error"))
    return { type: "end", answer: textOf(result) || undefined };
  return failure(textOf(result) || (Array.isArray(errors) && errors.map(textOf).join("; ")) || subtype);
}

function reader(): TurnReader {
  let streamedId: unknown;
  // Each report from a background sub-agent starts another round, with an `init` and a result of its own.
  let openRounds = 0;
  let lastResult: Fields | undefined;

  function systemEvents(line: Fields): AgentEvent[] {
    if (line.subtype === "init") return openRounds++ === 0 ? sessionEvents(line.session_id) : [];
    if (line.subtype !== "api_retry") return [];
    return [{ type: "message-end" }, { type: "warning", message: `Retrying a model call: ${textOf(line.error)}` }];
  }

  function streamEvents(event: Fields): AgentEvent[] {
    if (event.type === "message_start") streamedId = fieldsOf(event.message).id;
    if (event.type === "message_stop") return [{ type: "message-end" }];
    return event.type === "content_block_delta" ? textEvents(fieldsOf(event.delta).text) : [];
  }

  function assistantEvents(message: Fields): AgentEvent[] {
    // Streamed text is repeated here, and a synthetic message is an error that the result repeats.
    const isNewText = (!streamedId || message.id !== streamedId) && message.model !== "<synthetic>";
    return listOf(message.content).flatMap((block): AgentEvent[] => {
      if (block.type === "text" && isNewText) return [{ type: "message-end" }, ...wholeMessageEvents(block.text)];
      if (block.type !== "tool_use") return [];
      return [{ type: "tool-start", id: textOf(block.id), name: textOf(block.name), input: block.input }];
    });
  }

  return {
    read(message) {
      const line = fieldsOf(message);
      const isSubAgent = Boolean(line.parent_tool_use_id);
      if (isSubAgent) return [];
      switch (line.type) {
        case "system":
          return systemEvents(line);
        case "stream_event":
          return streamEvents(fieldsOf(line.event));
        case "assistant":
          return assistantEvents(fieldsOf(line.message));
        case "user":
          return listOf(fieldsOf(line.message).content).flatMap(toolEndEvents);
        case "result":
          lastResult = line;
          return --openRounds > 0 ? tallyEvents(line) : [...tallyEvents(line), verdict(line)];
        default:
          return [];
      }
    },
    exited: (exitCode) => (exitCode === 0 && lastResult ? [verdict(lastResult)] : []),
  };
}

export const claudeCode: Harness = {
  id: "claude-code",
  executable: "claude",
  install: "npm install -g @anthropic-ai/claude-code@2.1.358",
  apis: ["messages"],
  hasDefaultModel: true,
  launch,
  reader,
};
