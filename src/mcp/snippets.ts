// What `agent connect` prints. Every one reaches the sandbox by starting `tangle mcp serve`.

export interface Launch {
  command: string;
  args: string[];
  env: Record<string, string>;
}

export interface Snippet {
  text: string;
  /** Where it goes, for a format that has no comments. */
  hint?: string;
}

const TASK = '"Write hello.txt with a greeting, then show me the diff."';
const CLAUDE = "claude-sonnet-4-5";
const SDK = "@modelcontextprotocol/sdk";
const SDK_IMPORTS = `import { Client } from "${SDK}/client/index.js";
import { StdioClientTransport } from "${SDK}/client/stdio.js";`;
const SDK_CONNECT = `const sandbox = new Client({ name: "my-app", version: "1.0.0" });
await sandbox.connect(new StdioClientTransport(server));
const { tools } = await sandbox.listTools();

async function call(name, input) {
  const { content } = await sandbox.callTool({ name, arguments: input });
  return content.map((part) => part.text ?? "[image]").join("\\n");
}
`;

/** JSON is JavaScript, so no id can end its string. */
const literal = (value: string): string => JSON.stringify(value);

const program =
  (packages: string, imports: string, body: string) =>
  ({ command, args }: Launch): Snippet => ({
    text: `// npm install ${packages}
// Save as sandbox.mjs, then: node sandbox.mjs
${imports}

// An MCP server inherits few variables. These say where the sandbox is and how it reaches the network.
const passedOn = /^(TANGLE_|DOCKER_|CONTAINER_HOST$|XDG_)|_PROXY$/i;
const server = {
  command: ${literal(command)},
  args: [${args.map(literal).join(", ")}],
  env: Object.fromEntries(Object.entries(process.env).filter(([name]) => passedOn.test(name))),
};

${body}`,
  });

const settings =
  (key: string, file: string) =>
  (launch: Launch): Snippet => ({
    text: JSON.stringify({ [key]: { "tangle-sandbox": launch } }, null, 2),
    hint: `Merge this into ${file}.`,
  });

export const SNIPPETS: Readonly<Record<string, (launch: Launch) => Snippet>> = {
  anthropic: program(
    `@anthropic-ai/sdk ${SDK}`,
    `import Anthropic from "@anthropic-ai/sdk";\n${SDK_IMPORTS}`,
    `${SDK_CONNECT}
const anthropic = new Anthropic();
const messages = [{ role: "user", content: ${TASK} }];
try {
  for (let step = 0; step < 20; step++) {
    const { content } = await anthropic.messages.create({
      model: "${CLAUDE}",
      max_tokens: 4096,
      tools: tools.map(({ name, description, inputSchema }) => ({ name, description, input_schema: inputSchema })),
      messages,
    });
    const results = [];
    for (const block of content) {
      if (block.type === "text") console.log(block.text);
      if (block.type !== "tool_use") continue;
      results.push({ type: "tool_result", tool_use_id: block.id, content: await call(block.name, block.input) });
    }
    if (results.length === 0) break;
    messages.push({ role: "assistant", content }, { role: "user", content: results });
  }
} finally {
  await sandbox.close();
}`,
  ),
  openai: program(
    `openai ${SDK}`,
    `import OpenAI from "openai";\n${SDK_IMPORTS}`,
    `${SDK_CONNECT}
const openai = new OpenAI();
const messages = [{ role: "user", content: ${TASK} }];
try {
  for (let step = 0; step < 20; step++) {
    const { choices } = await openai.chat.completions.create({
      model: "gpt-5",
      tools: tools.map(({ name, description, inputSchema }) => ({
        type: "function",
        function: { name, description, parameters: inputSchema },
      })),
      messages,
    });
    const { message } = choices[0];
    if (message.content) console.log(message.content);
    if (!message.tool_calls?.length) break;
    messages.push(message);
    for (const { id, function: tool } of message.tool_calls) {
      messages.push({ role: "tool", tool_call_id: id, content: await call(tool.name, JSON.parse(tool.arguments)) });
    }
  }
} finally {
  await sandbox.close();
}`,
  ),
  "vercel-ai": program(
    "ai @ai-sdk/anthropic @ai-sdk/mcp zod",
    `import { anthropic } from "@ai-sdk/anthropic";
import { createMCPClient } from "@ai-sdk/mcp";
import { Experimental_StdioMCPTransport } from "@ai-sdk/mcp/mcp-stdio";
import { generateText, stepCountIs } from "ai";`,
    `const sandbox = await createMCPClient({ transport: new Experimental_StdioMCPTransport(server) });
try {
  const { text } = await generateText({
    model: anthropic("${CLAUDE}"),
    tools: await sandbox.tools(),
    stopWhen: stepCountIs(20),
    prompt: ${TASK},
  });
  console.log(text);
} finally {
  await sandbox.close();
}`,
  ),
  mastra: program(
    "@mastra/core @mastra/mcp @ai-sdk/anthropic zod",
    `import { anthropic } from "@ai-sdk/anthropic";
import { Agent } from "@mastra/core/agent";
import { MCPClient } from "@mastra/mcp";`,
    `const sandbox = new MCPClient({ servers: { tangle: server } });
try {
  const agent = new Agent({
    id: "coder",
    name: "Coder",
    instructions: "Do your work in the sandbox.",
    model: anthropic("${CLAUDE}"),
    tools: await sandbox.listTools(),
  });
  const { text } = await agent.generate(${TASK}, { maxSteps: 20 });
  console.log(text);
} finally {
  await sandbox.disconnect();
}`,
  ),
  "mcp-local": program(
    SDK,
    SDK_IMPORTS,
    `${SDK_CONNECT}
try {
  console.log(tools.map(({ name }) => name).join(", "));
  console.log(await call("sandbox_write", { path: "hello.txt", content: "Hello\\n" }));
  console.log(await call("sandbox_diff", {}));
} finally {
  await sandbox.close();
}`,
  ),
  "claude-desktop": settings("mcpServers", "claude_desktop_config.json, then restart Claude Desktop"),
  cursor: settings("mcpServers", "~/.cursor/mcp.json"),
  zed: settings("context_servers", "~/.config/zed/settings.json"),
};
