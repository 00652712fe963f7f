export { applyToBranch } from "./branch.ts";
export { applyToWorkingTree } from "./working-tree.ts";
