import { ROLES } from "../../api/roles.ts";
import { flag } from "../../cli/flags.ts";
import { call } from "../../client/call.ts";
import { locateSandbox } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { MEMBER_ARGS, showMember, USER_FLAG, userOf } from "./shared/member.ts";

export default clientCommand({
  details: [
    "A viewer reads the workspace, diffs and logs. An editor also runs commands and prompts, and so can read every secret in the sandbox. An admin also stops, exposes and reverts it, and shares it with editors and viewers. An owner may do anything to it.",
    "It works only on a `tangle serve`.",
  ],
  args: MEMBER_ARGS,
  flags: { userId: USER_FLAG, role: flag.enum("role", ROLES, "What they may do", { default: "viewer" }) },
  examples: ["tangle permissions add my-box --userId bob --role editor"],
  async run({ args, flags, client }) {
    const body = { userId: userOf(args, flags), role: flags.role };
    const params = await locateSandbox(client, args.box);
    return showMember(await call(client, "POST /v1/sandboxes/{id}/permissions", { params, body }), args.box);
  },
});
