import { oneLine } from "../../cli/sanitise.ts";
import { call } from "../../client/call.ts";
import { locateSandbox } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { MEMBER_ARGS, STOPS_SANDBOX, USER_FLAG, userOf } from "./shared/member.ts";

export default clientCommand({
  details: [STOPS_SANDBOX, "Anybody may remove themselves."],
  args: MEMBER_ARGS,
  flags: { userId: USER_FLAG },
  examples: ["tangle permissions remove my-box --userId bob"],
  async run({ args, flags, client }) {
    const params = { userId: userOf(args, flags), ...(await locateSandbox(client, args.box)) };
    const data = await call(client, "DELETE /v1/sandboxes/{id}/permissions/{userId}", { params });
    return { data, text: oneLine(`${data.userId} no longer has a role in ${args.box}`) };
  },
});
