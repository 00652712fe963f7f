import { TangleError, type WireError } from "../../base/errors.ts";
import { serverLog } from "./log.ts";

/** Their usual advice is to export a key or install something, which would do nothing on the user's own machine. */
const OPERATORS_TO_MEND = /^(CREDENTIALS_MISSING|PROVIDER_AUTH|HARNESS_UNAVAILABLE)$/;

export function pointedAtOperator(error: WireError): WireError {
  if (!OPERATORS_TO_MEND.test(error.code)) return error;
  const nextStep = "Agents run on the server's machine and keys. Choose another, ask its operator, or add --local.";
  return { ...error, nextStep, fix: undefined, details: undefined };
}

export function withAdviceForUsers(thrown: unknown): unknown {
  if (thrown instanceof TangleError && thrown.code === "STATE_DAMAGED") {
    serverLog.error("state.damaged", { message: thrown.summary, fix: thrown.advice.fix });
    return new TangleError("STATE_DAMAGED", "Your database on this server cannot be used", {
      nextStep: "Nothing was deleted. Ask the server's operator to restore it; the server's log has the command.",
    });
  }
  return thrown instanceof TangleError ? TangleError.fromWire(pointedAtOperator(thrown.toWire())) : thrown;
}
