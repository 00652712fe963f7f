import { ROLES } from "../../api/roles.ts";
import { flag } from "../../cli/flags.ts";
import { call } from "../../client/call.ts";
import { locateSandbox } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { MEMBER_ARGS, STOPS_SANDBOX, showMember, USER_FLAG, userOf } from "./shared/member.ts";

export default clientCommand({
  details: STOPS_SANDBOX,
  args: MEMBER_ARGS,
  flags: { userId: USER_FLAG, role: flag.enum("role", ROLES, "What they may do", { required: true }) },
  examples: ["tangle permissions update my-box --userId bob --role viewer"],
  async run({ args, flags, client }) {
    const params = { userId: userOf(args, flags), ...(await locateSandbox(client, args.box)) };
    const body = { role: flags.role };
    return showMember(await call(client, "PATCH /v1/sandboxes/{id}/permissions/{userId}", { params, body }), args.box);
  },
});
