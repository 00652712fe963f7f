// A profile's resources as files, with every name checked.
import { TangleError } from "../../base/errors.ts";
import type { PlacedFile } from "../../channel/protocol.ts";
import type { AgentProfile, InlineRef, Ref } from "../../formats/profile/schema.ts";
import type { Files } from "../../harnesses/harness.ts";
import { withNameAndDescription } from "../../harnesses/profile.ts";
import { ancestorsOf } from "../../workspace/tree/paths.ts";

type Kind = "skills" | "tools" | "agents" | "commands";

interface Resources extends Record<Kind, Files> {
  instructions?: string;
  workspaceFiles: PlacedFile[];
}

const MAX_NAME_BYTES = 255;

export const invalid = (field: string, problem: string, nextStep: string): TangleError =>
  new TangleError("PROFILE_INVALID", `The profile's ${field} ${problem}`, { nextStep });

function inline(ref: Ref, field: string): InlineRef {
  if (ref.kind === "inline") return ref;
  const what = `The profile's ${field} has a github ref (${ref.path}), which the engine does not fetch`;
  throw new TangleError("UNSUPPORTED", what, { nextStep: "Send it as an inline ref. The CLI does that for you." });
}

function checkedPath(path: string, field: string): string {
  const plain = path.replace(/^(\.\/)+/, "");
  const isBad = (name: string): boolean =>
    /^(\.{0,2}|\.git)$|[\\\p{Cc}]/iu.test(name) || Buffer.byteLength(name) > MAX_NAME_BYTES;
  if (!plain.startsWith("~/") && !plain.split("/").some(isBad)) return plain;
  const problem = `has the path ${JSON.stringify(path)}, which it may not write`;
  throw invalid(field, problem, "Use a relative path with no .. or .git in it.");
}

/** For names that become keys in an agent's settings, and parts of its tools' names. */
export function checkName(name: string, field: string): void {
  if (/^[A-Za-z0-9][\w-]{0,63}$/.test(name)) return;
  const problem = `has the name ${JSON.stringify(name)}, which agents cannot use`;
  throw invalid(field, problem, "Use up to 64 letters, digits, _ and -, with a letter or digit first.");
}

/** Of two with one path the later wins, as a prompt's profile does over its sandbox's. */
function byPath<Item>(entries: [string, Item][], field: string): Record<string, Item> {
  const files = Object.fromEntries(entries);
  const clash = Object.keys(files)
    .flatMap(ancestorsOf)
    .find((folder) => Object.hasOwn(files, folder));
  if (clash) throw invalid(field, `has ${clash} as both a file and a folder`, "Rename one of them.");
  return files;
}

function skillFile(name: string, content: string): [string, string] {
  const [skill = "", ...rest] = name.split("/");
  const isMain = rest.length === 0 || rest.join("/") === "SKILL.md";
  return isMain ? [`${skill}/SKILL.md`, withNameAndDescription(skill, content)] : [name, content];
}

const stemOf = (name: string): string => name.replace(/\.md$/, "");

export function readResources({ resources = {} }: AgentProfile): Resources {
  const list = (kind: Kind, file: (name: string, content: string) => [string, string]): Files => {
    const field = `resources.${kind}`;
    const refs = (resources[kind] ?? []).map((ref) => inline(ref, field));
    const entries = refs.map(({ name, content }) => file(checkedPath(name, field), content));
    return byPath(entries, field);
  };
  const skills = list("skills", skillFile);
  const orphan = Object.keys(skills).find((path) => !Object.hasOwn(skills, `${path.split("/")[0]}/SKILL.md`));
  if (orphan)
    throw invalid("resources.skills", `has ${orphan} but not its skill`, `Add a ref named ${orphan.split("/")[0]}.`);
  const field = "resources.files";
  const files = (resources.files ?? []).map(({ path: given, resource, executable }): [string, PlacedFile] => {
    const path = checkedPath(given, field);
    return [path, { path, content: inline(resource, field).content, executable }];
  });
  const { instructions } = resources;
  return {
    instructions:
      typeof instructions === "object" ? inline(instructions, "resources.instructions").content : instructions,
    skills,
    tools: list("tools", (name, content) => [name, content]),
    agents: list("agents", (name, content) => [`${stemOf(name)}.md`, withNameAndDescription(stemOf(name), content)]),
    commands: list("commands", (name, content) => [`${stemOf(name)}.md`, content]),
    workspaceFiles: Object.values(byPath(files, field)),
  };
}
