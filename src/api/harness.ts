import * as v from "valibot";
import { CONFIGURED_AGENT, HARNESS_IDS, type HarnessId } from "../base/names.ts";

const NAME = new RegExp(`^(${HARNESS_IDS.join("|")})$|${CONFIGURED_AGENT.source}`);
const EXPECTED = `must be one of ${HARNESS_IDS.join(", ")}, or acp-<name>`;

export const Harness = v.pipe(v.string(EXPECTED), v.regex(NAME, EXPECTED)) as unknown as v.GenericSchema<HarnessId>;
