// What a task's Dockerfile asks for that cannot be had, and how to follow a plain one with no image.
import { existsSync } from "node:fs";
import { dirname, join, posix } from "node:path";
import type { PlainDockerfile } from "../../../../../api/batch/harbor.ts";
import { tryRead } from "../../../../../base/try-read.ts";
import { Fault } from "./config.ts";

interface Instruction {
  place: string;
  name: string;
  rest: string;
}

/** On `local` these are this machine's, and read-only, or are lost at a stop. */
const SYSTEM_FOLDER = /^\/($|(s?bin|boot|dev|etc|home|lib\w*|nix|opt|proc|root|run|sys|tmp|usr|var)(\/|$))/;
const WITHOUT_EFFECT = ["CMD", "EXPOSE", "LABEL", "MAINTAINER", "USER"];

export function instructionsOf(text: string, path: string): Instruction[] {
  const instructions: Instruction[] = [];
  let goesOn = false;
  for (const [index, line] of text.split("\n").entries()) {
    if (/^\s*(#|$)/.test(line)) continue;
    const part = line.replace(/\\\s*$/, "");
    const [, name = "", rest = ""] = /^\s*(\S*)\s*(.*)/.exec(part) ?? [];
    if (goesOn) (instructions.at(-1) as Instruction).rest += part;
    else instructions.push({ place: `${path}, line ${index + 1}`, name: name.toUpperCase(), rest });
    goesOn = part !== line;
  }
  return instructions.map((one) => ({ ...one, rest: one.rest.trim() }));
}

/** `isBuilt`: the task names no image that was made from it already. */
export function refuseUnhonoured(instructions: Instruction[], isBuilt: boolean): void {
  for (const { place, name, rest } of isBuilt ? instructions : []) {
    const needed =
      /^(RUN|COPY|ADD)$/.test(name) &&
      (/^(?:--\S+\s+)*?(--(mount|network|security|chmod|link|parents|exclude|checksum))\b/.exec(rest)?.[1] ??
        /(?:^|\s)(<<-?["']?[A-Za-z_]\w*["']?)/.exec(rest.replace(/(?<!<<-?)("[^"]*"|'[^']*')/g, ""))?.[1]);
    if (needed)
      throw new Fault(`${place}: ${name} ${needed} needs BuildKit. Build the image, and name it as docker_image`);
  }
  const lastStage = instructions.slice(instructions.findLastIndex(({ name }) => name === "FROM"));
  const [user, entrypoint] = ["USER", "ENTRYPOINT"].map((wanted) => lastStage.findLast(({ name }) => name === wanted));
  if (user && !/^(root|0)(:(root|0))?$/.test(user.rest))
    throw new Fault(`${user.place}: USER cannot be honoured: a task runs as root`);
  if (entrypoint && !/^\[\s*\]$/.test(entrypoint.rest))
    throw new Fault(`${entrypoint.place}: ENTRYPOINT cannot be honoured: nothing is started before the agent`);
}

function variablesIn(rest: string): [string, string][] | undefined {
  const [, name, value] = /^([A-Za-z_]\w*)\s+([^"']*)$/.exec(rest) ?? [];
  if (name) return [[name, value as string]];
  const pair = /([A-Za-z_]\w*)=(?:"([^"]*)"|'([^']*)'|([^\s"']*))(?:\s+|$)/gy;
  if (rest.replace(pair, "")) return undefined;
  return [...rest.matchAll(pair)].map(([, key, ...forms]) => [key as string, forms.join("")]);
}

/** The layout, or why the `local` runtime cannot give it. `workdir` is task.toml's. */
export function plainDockerfile(instructions: Instruction[], path: string, workdir?: string): PlainDockerfile | string {
  const context = dirname(path);
  if (existsSync(join(context, ".dockerignore"))) return `${context}/.dockerignore needs a build`;
  const plain: PlainDockerfile = { workdir: "/", folders: [], copies: [], env: {} };
  for (const [index, { place, name, rest }] of instructions.entries()) {
    if (WITHOUT_EFFECT.includes(name) || (name === "FROM" && index === 0)) continue;
    const needsImage = `${place}: ${/^(ENV|WORKDIR|COPY|FROM)$/.test(name) ? "this " : ""}${name} needs an image`;
    if (/[$\\]|^--/.test(rest)) return needsImage;
    if (name === "ENV") {
      const variables = variablesIn(rest);
      if (!variables || variables.some(([key]) => key === "PATH" || key === "HOME")) return needsImage;
      Object.assign(plain.env, Object.fromEntries(variables));
      continue;
    }
    if (name !== "WORKDIR" && name !== "COPY") return needsImage;
    const list = tryRead(() => JSON.parse(rest));
    if (!Array.isArray(list) && /["']/.test(rest)) return needsImage;
    const words = name === "WORKDIR" ? [rest] : Array.isArray(list) ? list.map(String) : rest.split(/\s+/);
    const written = words.pop() ?? "";
    const to = posix.resolve(plain.workdir, written);
    if (SYSTEM_FOLDER.test(to)) return `${place}: ${name} ${to} needs an image`;
    if (name === "WORKDIR") {
      plain.workdir = to;
      plain.folders.push(to);
    }
    for (const word of words) {
      const from = posix.join(".", posix.resolve("/", word));
      const glob = /[*?[]/.test(from) && new Bun.Glob(from).scanSync({ cwd: context, dot: true, onlyFiles: false });
      const found = glob ? [...glob].sort() : existsSync(join(context, from)) ? [from] : [];
      if (found.length === 0) return `${place}: there is no ${word} to copy`;
      for (const one of found) plain.copies.push({ from: one, to: /(^\.|\/\.?)$/.test(written) ? `${to}/` : to });
    }
  }
  plain.workdir = posix.resolve(workdir ?? plain.workdir);
  return SYSTEM_FOLDER.test(plain.workdir) ? `${path}: working in ${plain.workdir} needs an image` : plain;
}
