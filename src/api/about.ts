// What a piece of work is about: the words for its commits and its pull request.
import * as v from "valibot";
import { MaybeText } from "./schemas.ts";

const Address = v.pipe(v.string(), v.maxLength(2000), v.regex(/^https?:\/\/\S+$/, "must be a web address"));

export const Topic = v.object({
  /** Unset: the prompt's first line. */
  title: v.optional(v.pipe(v.string(), v.maxLength(1000))),
  /** The issue that the work closes. */
  issue: v.optional(Address),
  /** The pull request whose review it answers. */
  pullRequest: v.optional(Address),
});
export type Topic = v.InferOutput<typeof Topic>;

const PastTurn = v.object({
  id: v.string(),
  ...Topic.entries,
  title: v.string(),
  answer: v.string(),
  agent: MaybeText,
  model: MaybeText,
  /** It was in an earlier sandbox of the conversation. */
  isEarlier: v.optional(v.boolean()),
});
export type PastTurn = v.InferOutput<typeof PastTurn>;

export const About = v.object({
  /** The same for all results of one conversation, whichever sandboxes it has been through. */
  lineage: v.string(),
  /** Oldest first. */
  turns: v.array(PastTurn),
  /** Paths that the conversation changed in an earlier sandbox, and that may since be among the user's own edits. */
  carried: v.array(v.string()),
});
export type About = v.InferOutput<typeof About>;

const MAX_TITLE_LENGTH = 72;

/** The first sentence of a text's first line, cut at a word to fit a commit's title. */
export function titleOf(text: string): string {
  const line = (/[^\s#].*/.exec(text.slice(0, 10_000))?.[0] ?? "").replace(/[\p{Cc}\s]+/gu, " ").trim();
  const sentence = line.length > MAX_TITLE_LENGTH ? (line.split(/(?<=.{20}\.) /)[0] as string) : line;
  if (sentence.length <= MAX_TITLE_LENGTH) return sentence.replace(/(?<!\.)\.$/, "");
  return `${sentence.slice(0, MAX_TITLE_LENGTH - 1).replace(/(?<=.{30}) \S*$/, "")}…`.toWellFormed();
}
