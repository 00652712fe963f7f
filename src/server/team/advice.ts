import { TangleError } from "../../base/errors.ts";
import { serverLog } from "./log.ts";

/** Their usual advice is to export a key or install something, which would do nothing on the user's own machine. */
const OPERATORS_TO_MEND = /^(CREDENTIALS_MISSING|PROVIDER_AUTH|HARNESS_UNAVAILABLE)$/;

export function withAdviceForUsers(thrown: unknown): unknown {
  if (thrown instanceof TangleError && thrown.code === "STATE_DAMAGED") {
    serverLog.error("state.damaged", { message: thrown.summary, fix: thrown.advice.fix });
    return new TangleError("STATE_DAMAGED", "Your database on this server cannot be used", {
      nextStep: "Nothing was deleted. Ask the server's operator to restore it; the server's log has the command.",
    });
  }
  if (!(thrown instanceof TangleError) || !OPERATORS_TO_MEND.test(thrown.code)) return thrown;
  return TangleError.fromWire({
    ...thrown.toWire(),
    nextStep: "Agents run on the server's machine and keys. Choose another, ask its operator, or add --local.",
    fix: undefined,
    details: undefined,
  });
}
