import { command } from "../cli/command.ts";
import { usageError } from "../cli/flags.ts";
import { writeBytes } from "../cli/output.ts";
import { STDOUT } from "../cli/terminal.ts";
import { connect } from "../client/client.ts";
import { carrySsh } from "../client/ssh.ts";

const ADDRESS = /^(?:ws|http)(s?:\/\/.+)\/v1\/sandboxes\/([\w.-]+)\/runtime\/ssh$/;

export default command({
  details:
    "`tangle ssh` and its `--config` set this up. For a URL, the key is `TANGLE_SSH_PROXY_AUTH_TOKEN`, or else the one that you have for that host.",
  args: { url: { description: "A sandbox's id or name, or the URL of its SSH socket", completes: "sandboxes" } },
  output: "text",
  examples: ["tangle ssh-proxy my-box", "tangle ssh-proxy wss://tangle.example.com/v1/sandboxes/my-box/runtime/ssh"],
  check({ args: { url } }) {
    if (url.includes("/") && !ADDRESS.test(url))
      throw usageError("That is not the URL of an SSH socket", {
        cause: "it must end in /v1/sandboxes/<id>/runtime/ssh",
      });
  },
  async run({ args: { url }, globals, signal }) {
    const [, host, box = url] = url.match(ADDRESS) ?? [];
    const apiKey = process.env.TANGLE_SSH_PROXY_AUTH_TOKEN || globals.apiKey;
    const client = connect({ globals: host ? { baseUrl: `http${host}`, apiKey } : globals, signal });
    await carrySsh(client, box, Bun.stdin.stream(), (bytes) => writeBytes(STDOUT, bytes, signal));
    return { data: {} };
  },
});
