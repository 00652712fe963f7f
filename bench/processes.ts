import { readdirSync, readFileSync } from "node:fs";

export function descendantsOf(pid: number): number[] {
  const children = readdirSync(`/proc/${pid}/task`)
    .flatMap((thread) => readFileSync(`/proc/${pid}/task/${thread}/children`, "utf8").match(/\d+/g) ?? [])
    .map(Number);
  return [...children, ...children.flatMap(descendantsOf)];
}

export function pssInMegabytes(pid: number): number {
  const kibibytes = Number(/^Pss:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, "utf8"))?.[1]);
  return (kibibytes * 1024) / 1e6;
}
