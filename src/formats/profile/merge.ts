import type { AgentProfile } from "./schema.ts";

const MAPS = ["permissions", "tools", "mcp", "subagents", "modes", "hooks", "metadata", "extensions"] as const;
const RESOURCE_LISTS = ["files", "tools", "skills", "agents", "commands", "knowledge"] as const;

type Combiners<Shape> = {
  [Key in keyof Shape]?: (base: NonNullable<Shape[Key]>, overlay: NonNullable<Shape[Key]>) => Shape[Key];
};

/** The overlay's fields win, but for those that both sides set and that have a combiner. */
function combine<Shape extends object>(base: Shape, overlay: Shape, combiners: Combiners<Shape>): Shape {
  const merged = { ...base };
  for (const key of Object.keys(overlay) as (keyof Shape)[]) {
    const [under, over, combiner] = [base[key], overlay[key], combiners[key]];
    if (over !== undefined) merged[key] = combiner && under && over !== null ? combiner(under, over) : over;
  }
  return merged;
}

const concatenate = <Item>(base: Item[], overlay: Item[]): Item[] => [...base, ...overlay];
const mergeByKey = (base: object, overlay: object): object => ({ ...base, ...overlay });
const each = (keys: readonly string[], combiner: unknown): object =>
  Object.fromEntries(keys.map((key) => [key, combiner]));

/** Scalars and `model` are replaced, maps merge by key, and lists of things to add accumulate. */
export function mergeProfiles(base: AgentProfile = {}, overlay: AgentProfile = {}): AgentProfile {
  return combine(base, overlay, {
    ...each(MAPS, mergeByKey),
    connections: concatenate,
    resources: (under, over) => combine(under, over, each(RESOURCE_LISTS, concatenate)),
    prompt: (under, over) =>
      combine(under, over, {
        instructions: concatenate,
        appendSystemPrompt: (first, second) => (second ? `${first}\n\n${second}` : first),
      }),
  });
}
