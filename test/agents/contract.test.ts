import { REAL_AGENTS } from "../support/agents.ts";
import { agentContract } from "./contract.ts";

for (const harness of REAL_AGENTS) agentContract(harness);
