import type { Resources } from "../../api/sandbox.ts";
import { type FlagValues, flag } from "../../cli/flags.ts";

export const LIMIT_FLAGS = {
  cpu: flag.number("cores", [0.01, 1024], "Limit each sandbox's processor use"),
  memory: flag.integer("MB", [64, 2 ** 24], "Limit each sandbox's memory; the default suits the machine"),
  disk: flag.number(
    "GB",
    [0.01, 2 ** 20],
    "Limit what each sandbox writes, /tmp included; the default is half of what is free",
  ),
};

export const RESOURCE_FLAGS = {
  ...LIMIT_FLAGS,
  maxProcesses: flag.integer("n", [32, 2 ** 22], "Limit processes and threads"),
  acceleratorKind: flag.string("kind", "Give it GPUs of this kind, such as nvidia"),
  acceleratorCount: flag.integer("n", [1, 64], "Give it this many GPUs"),
  acceleratorMemory: flag.number("GB", [1, 10_000], "The least memory for each GPU"),
};

const unlessEmpty = <Fields extends object>(fields: Fields): Fields | undefined =>
  Object.values(fields).some(Boolean) ? fields : undefined;

export function resourcesOf(flags: Partial<FlagValues<typeof RESOURCE_FLAGS>>): Resources | undefined {
  const { acceleratorKind: kind, acceleratorCount: count, acceleratorMemory: memoryGB } = flags;
  const accelerator = unlessEmpty({ kind, count, memoryGB });
  return unlessEmpty({
    cpuCores: flags.cpu,
    memoryMB: flags.memory,
    diskGB: flags.disk,
    maxProcesses: flags.maxProcesses,
    accelerator,
  });
}
