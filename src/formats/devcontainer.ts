// A project's devcontainer.json, as far as it describes an image: https://containers.dev/implementors/json_reference
import { posix } from "node:path";
import { type ParseError, parse } from "jsonc-parser";
import * as v from "valibot";
import { TangleError } from "../base/errors.ts";

const PLACES = [".devcontainer/devcontainer.json", ".devcontainer.json"];
const Variables = v.optional(v.record(v.string(), v.nullable(v.string())));
const Place = v.optional(v.string());
const Build = v.object({ dockerfile: Place, context: Place, target: Place, args: Variables });
const Settings = v.object({
  image: Place,
  build: v.optional(v.looseObject(Build.entries)),
  dockerFile: Place,
  context: Place,
  containerEnv: Variables,
  remoteEnv: Variables,
});
/** They make no difference to a sandbox. */
const FOR_EDITORS =
  /^(\$schema|name|customizations|extensions|settings|forwardPorts|(otherP|p)ortsAttributes|shutdownAction|waitFor|userEnvProbe|overrideCommand|updateRemoteUserUID|postAttachCommand)$/;
/** Any variable but the image's own would come from the user's machine. */
const FROM_OUTSIDE = /\$\{(?!containerEnv:)/;

export interface Devcontainer {
  /** In the project, as the other paths are. */
  path: string;
  /** With its Dockerfile: what the user trusts. */
  text: string;
  image?: string;
  build?: { dockerfile: string; context: string; target?: string; args: Record<string, string> };
  env: Record<string, string>;
  unhonoured: string[];
}

type Read = (path: string) => Promise<string | undefined>;

function invalid(path: string, cause: string): never {
  throw new TangleError("FILE_INVALID", `${path} is not valid`, {
    cause,
    nextStep: "Mend it, or choose an image with --environment.",
  });
}

function settingsIn(text: string, path: string): v.InferOutput<typeof Settings> & { keys: string[] } {
  const faults: ParseError[] = [];
  const value = parse(text, faults, { allowTrailingComma: true });
  if (faults[0]) invalid(path, `line ${text.slice(0, faults[0].offset).split("\n").length} is not JSON`);
  const parsed = v.safeParse(Settings, value);
  if (!parsed.success) invalid(path, `${v.getDotPath(parsed.issues[0]) ?? "it"} is of the wrong type`);
  const isEmpty = (key: string): boolean => ["{}", "[]", '""', "false"].includes(JSON.stringify(value[key]));
  return { ...parsed.output, keys: Object.keys(value).filter((key) => !isEmpty(key)) };
}

async function describe(path: string, text: string, read: Read): Promise<Devcontainer> {
  const { image, build = {}, keys, containerEnv, remoteEnv, ...older } = settingsIn(text, path);
  const unhonoured = [
    ...keys.filter((key) => !(key in Settings.entries) && !FOR_EDITORS.test(key)),
    ...Object.keys(build).flatMap((key) => (key in Build.entries ? [] : `build.${key}`)),
  ];
  const literal = (variables: Record<string, string | null> = {}): Record<string, string> =>
    Object.fromEntries(
      Object.entries(variables).flatMap(([name, given]) => {
        const value = given?.replaceAll(/\$\{containerWorkspaceFolder\}/g, "/workspace");
        if (value && FROM_OUTSIDE.test(value)) unhonoured.push(`the value of ${name}`);
        return value === undefined || FROM_OUTSIDE.test(value) ? [] : [[name, value]];
      }),
    );
  const found = { path, text, image, env: literal({ ...containerEnv, ...remoteEnv }), unhonoured };
  const named = build.dockerfile ?? older.dockerFile;
  if (!named) return found;
  const beside = (name: string): string => {
    const place = posix.join(posix.dirname(path), name, ".").replace(/\/$/, "");
    if (name.startsWith("/") || /^\.\.(\/|$)/.test(place)) invalid(path, `${name} is outside the project`);
    return place === "." ? "" : place;
  };
  const dockerfile = (await read(beside(named))) ?? invalid(path, `there is no ${beside(named)}`);
  const context = beside(build.context ?? older.context ?? ".");
  return {
    ...found,
    text: `${text}\n${dockerfile}`,
    build: { dockerfile, context, target: build.target, args: literal(build.args) },
  };
}

/** The first in these folders of a project. */
export async function findDevcontainer(folders: string[], readFile: Read): Promise<Devcontainer | undefined> {
  const read: Read = async (path) => (await readFile(path))?.replace(/^\ufeff|\r(?=\n)/g, "");
  for (const path of folders.flatMap((folder) => PLACES.map((place) => posix.join(folder, place)))) {
    const text = await read(path);
    if (text) return describe(path, text, read);
  }
  return undefined;
}
