// Saves files in the ways that programs do until its stdin closes, and then prints how often, and what it saw go wrong.
import { appendFileSync, readFileSync, renameSync, writeFileSync } from "node:fs";

export const LINES = 20;
export const SAVED = { append: ["f0", "f70"], overwrite: ["f1", "f71"], rename: ["f2", "f72"] };
export const savesOf = (count: number) => Array.from({ length: count }, (_, at) => `save ${at}\n`).join("");

/** An editor's buffer holds all its own saves, and the top of the file as it last read that. */
const buffer = (path: string, saves: number) =>
  `${readFileSync(path, "utf8").split("\n").slice(0, LINES).join("\n")}\n${savesOf(saves)}`;

if (import.meta.main) {
  const faults: string[] = [];
  let [saves, isOpen] = [0, true];
  Bun.stdin.text().then(() => (isOpen = false));
  for (; isOpen; await Bun.sleep(Math.random() * 60)) {
    saves++;
    for (const path of SAVED.append) appendFileSync(path, `save ${saves - 1}\n`);
    for (const path of SAVED.overwrite) writeFileSync(path, buffer(path, saves));
    for (const path of SAVED.rename) {
      writeFileSync(`${path}~`, buffer(path, saves));
      renameSync(`${path}~`, path);
    }
    for (let at = 3; at < 70; at++) {
      if (!readFileSync(`f${at}`, "utf8").endsWith(`\n${LINES}\n`)) faults.push(`f${at} was half written`);
    }
  }
  console.log(JSON.stringify({ saves, faults }));
}
