import { paragraphs } from "../../cli/format.ts";
import { oneLine, revealPath } from "../../cli/sanitise.ts";
import { call } from "../../client/call.ts";
import { locateRuntime } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";

export default clientCommand({
  args: { box: BOX },
  examples: ["tangle git status my-box"],
  async run({ args, client, style }) {
    const params = await locateRuntime(client, args.box);
    const data = await call(client, "GET /v1/sandboxes/{id}/runtime/git/status", { params });
    const list = (title: string, paths: string[]): string | false =>
      paths.length > 0 && [style.bold(title), ...paths.map((path) => `  ${revealPath(path)}`)].join("\n");
    const distance = data.ahead + data.behind > 0 ? `, ${data.ahead} ahead and ${data.behind} behind` : "";
    const heading = oneLine(
      `On ${data.branch} at ${data.head.slice(0, 7) || "no commit"}${distance}${data.isDirty ? "" : ", with no changes"}`,
    );
    return {
      data,
      text: paragraphs([
        heading,
        list("Staged", data.staged),
        list("Modified", data.modified),
        list("Untracked", data.untracked),
      ]),
    };
  },
});
