import { TangleError } from "../../base/errors.ts";
import { flag } from "../../cli/flags.ts";
import { createSpinner } from "../../cli/progress.ts";
import { call } from "../../client/call.ts";
import { locateRuntime } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { CHOSEN_BOX, NAME, previewBox, publish, SELF } from "./shared/preview.ts";

export default clientCommand({
  details:
    "Runs the `dev`, `start` or `serve` script of `package.json`, unless the folder's dev server is running, and prints a link to the port that it opens.",
  args: { box: CHOSEN_BOX },
  flags: {
    cwd: flag.string("dir", "The app's folder, if not the workspace"),
    command: flag.string("command", "What starts it, in place of the script"),
    name: NAME,
    session: flag.string("id", "Refused: a sandbox's sessions share its files"),
    self: SELF,
  },
  examples: [
    "tangle preview start my-box --cwd web",
    'tangle preview start my-box --command "python3 -m http.server 8000"',
  ],
  async run({ args, flags, client }) {
    if (flags.session) {
      const advice = { cause: "a sandbox's sessions share its files", nextStep: "Name the app's folder with --cwd." };
      throw new TangleError("UNSUPPORTED", "--session is not supported", advice);
    }
    const params = await locateRuntime(client, await previewBox(args.box, flags.self));
    // A host that has no previews says so before anything is started.
    await call(client, "GET /v1/sandboxes/{id}/runtime/preview-links", { params });
    using spinner = createSpinner();
    spinner.show("Waiting for the dev server");
    const body = { cwd: flags.cwd, command: flags.command };
    const { port, reused } = await call(client, "POST /v1/sandboxes/{id}/runtime/process/ensure-dev-server", {
      params,
      body,
    });
    const done = `The dev server ${reused ? "was already running" : "started"} on port ${port}`;
    return { ...(await publish(client, params.id, port, flags.name)), done };
  },
});
