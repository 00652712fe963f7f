// The message of a commit that holds an agent's work.
import { CARRIED_TITLE, LEFTOVERS_TITLE, SQUASH_TITLE, USERS_WORK_TITLE } from "../git/commits.ts";

export interface Turn {
  id: string;
  title: string;
  answer: string;
  agent?: string;
  model?: string;
  isEarlier?: boolean;
}

/** The words with which GitHub and GitLab close an issue once the commit is merged. */
const CLOSES_ISSUE =
  /\b(clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?)[:\s]+(?=(?:issues?\s+)?(?:[\w./-]*#\d|GH-\d|https?:\S+\/(?:issues|work_items|pull)\/\d))/gi;
const ENDS_IN_TRAILERS = /\n\n([\w-]+: .*\n?)+$/;

const asText = (text: string): string =>
  text
    .replace(/[^\P{Cc}\n\t]/gu, "")
    .replace(CLOSES_ISSUE, "$1 (see) ")
    .trim();

/** The agent's own message, or one from the `turns` in place of ours. It names the agent, and closes no issue. */
export function messageFor(written: string, turns: Turn[]): string {
  const own = written.trim();
  const [first] = turns;
  if (!first || own === USERS_WORK_TITLE) return `${asText(own)}\n`;
  const isOurs = [LEFTOVERS_TITLE, CARRIED_TITLE].includes(own) || own.startsWith(SQUASH_TITLE);
  const described = turns.flatMap(({ title, answer }, at) => [at === 0 ? title : `${title}:`, answer.trim()]);
  const text = asText(isOurs ? described.filter(Boolean).join("\n\n") : own);
  const agents = turns.flatMap(({ agent, model }) =>
    agent ? `Assisted-by: ${agent}${model ? ` (${model})` : ""}` : [],
  );
  const trailers = [...new Set(agents)].map((line) => line.replace(/\s+/g, " ")).join("\n");
  return `${[text, trailers].filter(Boolean).join(!isOurs && ENDS_IN_TRAILERS.test(text) ? "\n" : "\n\n")}\n`;
}
