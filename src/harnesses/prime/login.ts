import type { LoginMethod } from "../login.ts";
import { login as piLogin } from "../pi/login.ts";

export const login: LoginMethod = {
  ...piLogin,
  variable: "PRIME_AGENT_CODING_AGENT_DIR",
  usualFolder: ".prime/agent",
  sessionFolder: "prime",
};
