import { formatCount } from "../base/format.ts";

/** The first `limit` names, and how many more there are. `count` is for a list that has been cut short already. */
export function someOf(names: readonly string[], limit = 6, count: number = names.length): string {
  const more = count - Math.min(limit, names.length);
  return names.slice(0, limit).join(", ") + (more > 0 ? ` and ${formatCount(more)} more` : "");
}
