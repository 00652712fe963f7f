import { tangleHome } from "../../base/local-engine.ts";
import { confirmDeletion } from "../../cli/ask.ts";
import { flag } from "../../cli/flags.ts";
import { status } from "../../cli/progress.ts";
import { sandboxLabel } from "../../cli/views/sandbox.ts";
import { captureChanges } from "../../client/changes.ts";
import { deleteSandbox, getSandbox } from "../../client/sandboxes.ts";
import { peekConfig, updateConfig } from "../../formats/config-file.ts";
import { clientCommand } from "../shared/command.ts";
import { BY_NAME, FORCE } from "../shared/flags.ts";

export default clientCommand({
  details:
    "Changes that have not been applied are lost, and so is work that the diff leaves out. It names that work and asks first; a script has to pass `--force`.",
  args: { box: { completes: "sandboxes", description: "The ids or names of sandboxes", rest: true } },
  flags: {
    force: FORCE,
    name: BY_NAME,
    retryCleanup: flag.boolean("A deletion that failed is tried again, with this or without"),
  },
  examples: ["tangle sandbox delete my-box", "tangle sandbox delete one two --force"],
  async run({ args, flags, client }) {
    // All are looked up first, so that a mistyped name deletes nothing.
    const found = await Promise.all(args.box.map((box) => getSandbox(client, box)));
    const labels = new Map(found.map((sandbox) => [sandbox.id, sandboxLabel(sandbox)]));
    for (const id of flags.force ? [] : labels.keys()) {
      // One that cannot be read can still be deleted.
      const changes = await captureChanges(client, id).catch(() => undefined);
      for (const note of changes?.notes ?? []) status.warn(note);
    }
    const question = `Delete ${[...labels.values()].join(", ")}, with any unapplied work?`;
    if (!flags.force) await confirmDeletion(question, ["sandbox", "delete", ...args.box]);
    const home = tangleHome();
    const { activeSandbox } = await peekConfig(home);
    for (const [id, label] of labels) {
      await deleteSandbox(client, id);
      if (id === activeSandbox) await updateConfig(home, { activeSandbox: undefined });
      status.success(`Deleted ${label}`);
    }
    return { data: { deleted: [...labels.keys()] } };
  },
});
