import type { Resources } from "../../api/sandbox.ts";
import type { Flags, FlagValues } from "../../cli/flags.ts";

export const LIMIT_FLAGS = {
  cpu: { type: "number", value: "cores", min: 0.01, max: 1024, description: "Limit each sandbox's processor use" },
  memory: {
    type: "integer",
    value: "MB",
    min: 64,
    max: 2 ** 24,
    description: "Limit each sandbox's memory; the default suits the machine",
  },
  disk: {
    type: "number",
    value: "GB",
    min: 0.01,
    max: 2 ** 20,
    description: "Limit what each sandbox writes, /tmp included; the default is half of what is free",
  },
} as const satisfies Flags;

export const RESOURCE_FLAGS = {
  ...LIMIT_FLAGS,
  maxProcesses: { type: "integer", value: "n", min: 32, max: 2 ** 22, description: "Limit processes and threads" },
  acceleratorKind: { type: "string", value: "kind", description: "Give it GPUs of this kind, such as nvidia" },
  acceleratorCount: { type: "integer", value: "n", min: 1, max: 64, description: "Give it this many GPUs" },
  acceleratorMemory: { type: "number", value: "GB", min: 1, max: 10_000, description: "The least memory for each GPU" },
} as const satisfies Flags;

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
