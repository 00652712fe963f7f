// The text of a pull request. What an agent wrote is shown as it is, but can mention nobody and close nothing.
import type { PastTurn } from "../api/about.ts";
import { proofLines } from "../api/proof.ts";
import type { RunResult } from "../api/run.ts";
import type { Receipt } from "../api/verification.ts";
import { clip, formatCost, formatCount } from "../base/format.ts";
import type { Project } from "./forge.ts";
import { isSameProject, parseItem } from "./remotes.ts";

/** GitHub takes 65,536 characters in all. */
const MAX_SUMMARY_CHARACTERS = 20_000;
const MAX_RECEIPT_CHARACTERS = 25_000;
const WORD_JOINER = "\u2060";
/** The start of a mention, a reference, an image, a tag or an entity. */
const ACTIVE = /@|[#!%](?=\d)|!(?=\[)|<(?=[\w!/?])|&(?=#?\w+;)|GH-|\/(?:issues|pull|merge_requests|work_items)(?=\W)/gi;
const SECTION = /<!-- tangle:check (\w+)( draft)? -->[\s\S]*?<!-- \/tangle:check -->/;

/** A character that nobody sees keeps the forge from acting on the text, in prose and in code alike. */
export const inert = (text: string): string => text.replace(/[^\P{Cc}\n\t]/gu, "").replace(ACTIVE, `$&${WORD_JOINER}`);

/** In a quote, an open code fence ends with it, and no line is one of GitLab's quick actions. */
const quoted = (text: string): string => inert(text).trim().replace(/^/gm, "> ");

function code(text: string): string {
  const ticks = "`".repeat(Math.max(0, ...(text.match(/`+/g) ?? []).map(({ length }) => length)) + 1);
  return `${ticks} ${inert(text).replace(/\s+/g, " ")} ${ticks}`;
}

export function summaryOf(turns: PastTurn[]): string {
  const parts = turns.map(({ title, answer }, at) => (at > 0 || !answer.trim() ? `**${title}**\n\n${answer}` : answer));
  return quoted(clip(parts.join("\n\n"), MAX_SUMMARY_CHARACTERS));
}

/** The lines that close the issues of these turns, but for those that `body` has. */
export function closingLines(turns: PastTurn[], project: Project, body = ""): string[] {
  const issues = turns.flatMap(({ issue }) => parseItem(issue ?? "") ?? []).filter(({ host }) => host === project.host);
  const lines = issues.map((issue) => `Closes ${isSameProject(issue, project) ? "" : issue.path}#${issue.number}`);
  return [...new Set(lines)].filter((line) => !body.split(/\r?\n/).includes(line));
}

/** Escapes keep it inert, and leave it the same JSON. */
function receiptBlock(receipt: Receipt): string {
  const whole = JSON.stringify(receipt, null, 1);
  const json =
    whole.length <= MAX_RECEIPT_CHARACTERS
      ? whole
      : JSON.stringify(receipt, (key, value) => (key === "names" ? [] : value), 1);
  const escaped = json.replace(/[@#`<&]|!(?=\d)|(?<=GH)-|\/(?=issues|pull|merge_req|work_items)/gi, (char) => {
    return `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;
  });
  return `<details><summary>Receipt</summary>\n\n\`\`\`json\n${escaped}\n\`\`\`\n\n</details>`;
}

export interface Check extends Pick<RunResult, "verdict" | "receipt" | "warnings"> {
  commit: string;
  /** Why the run did not complete, if it did not. */
  failure?: string;
}

/** Why the work counts as unverified, if it does. */
export function doubtOf({
  verdict,
  receipt,
  failure,
}: Pick<Check, "verdict" | "receipt" | "failure">): string | undefined {
  if (verdict === "passed") return undefined;
  if (receipt?.failure) return `the check ${receipt.failure.reason}`;
  return failure ?? (verdict ? "the check failed" : "no check was run");
}

/** The part of the body that each push replaces. `isDraft`: it is a draft by our doing. */
export function checkSection(check: Check, isDraft: boolean): string {
  const { receipt, commit, warnings = [] } = check;
  const doubt = doubtOf(check);
  const verdict = doubt
    ? `**Not verified**: ${code(doubt)}`
    : `**Verified**: ${receipt ? code(receipt.check.command) : "the check"} passed in a fresh sandbox.`;
  const author = receipt?.agent && `${receipt.agent}${receipt.model ? ` (${receipt.model})` : ""}`;
  const facts = [
    ...(receipt ? proofLines(receipt) : []),
    ...warnings,
    author && `By ${author}: ${formatCount(receipt.totalTokens ?? 0)} tokens, cost ${formatCost(receipt.costUsd)}`,
  ];
  const list = facts.flatMap((fact) => (fact ? `- ${inert(fact).replace(/\s+/g, " ").slice(0, 1000)}` : [])).join("\n");
  const parts = [
    `<!-- tangle:check ${commit}${isDraft ? " draft" : ""} -->`,
    verdict,
    list,
    receipt && receiptBlock(receipt),
  ];
  return [...parts, "<!-- /tangle:check -->"].filter(Boolean).join("\n\n");
}

/** The commit that a body's check is about, and whether we made the pull request a draft. */
export function lastCheckIn(body: string): { commit?: string; madeDraft: boolean } {
  const [, commit, draft] = SECTION.exec(body) ?? [];
  return { commit, madeDraft: Boolean(draft) };
}

/** Whatever else people have written in the body stays. */
export function withSection(body: string, closing: string[], section: string): string {
  const added = [...closing, section].join("\n\n");
  return SECTION.test(body) ? body.replace(SECTION, () => added) : [body.trimEnd(), added].filter(Boolean).join("\n\n");
}
