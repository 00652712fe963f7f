import bestOfN from "./best-of-n.graph.yaml" with { type: "text" };
import fixUntilGreen from "./fix-until-green.graph.yaml" with { type: "text" };
import haikuReview from "./haiku-review.graph.yaml" with { type: "text" };
import implementReview from "./implement-review.graph.yaml" with { type: "text" };

/** The text of each graph that comes with the binary, by name. */
export const BUILT_IN: ReadonlyMap<string, string> = new Map([
  ["best-of-n", bestOfN],
  ["fix-until-green", fixUntilGreen],
  ["haiku-review", haikuReview],
  ["implement-review", implementReview],
]);
