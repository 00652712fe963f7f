// What the permissions commands have in common.
import type { Member } from "../../../api/permissions.ts";
import { flag, usageError } from "../../../cli/flags.ts";
import { oneLine } from "../../../cli/sanitise.ts";
import { BOX } from "../../shared/flags.ts";

export const MEMBER_ARGS = {
  box: BOX,
  user: { description: "The user, in place of --user-id", optional: true },
} as const;
export const USER_FLAG = flag.string("name", "The name on the user's keys. Also spelt --userId");

export const STOPS_SANDBOX =
  "It counts at once. If the user has been working in the sandbox and no longer may, it is stopped, which ends their shells and processes and any turn in it. Its files are kept.";

export function userOf({ user }: { user?: string }, { userId = user }: { userId?: string }): string {
  if (!userId) throw usageError("--user-id is required");
  if (user && user !== userId) throw usageError("The user is named twice", { nextStep: "Leave out --user-id." });
  return userId;
}

export const showMember = (member: Member, box: string): { data: Member; text: string } => ({
  data: member,
  text: oneLine(`${member.userId} is now ${member.role === "viewer" ? "a" : "an"} ${member.role} of ${box}`),
});
