import type { DOCTOR_ROUTES } from "../../api/engine.ts";
import type { Handlers } from "../handlers.ts";

export const doctorHandlers: Handlers<typeof DOCTOR_ROUTES> = {
  "GET /v1/doctor": async ({ context }) => (await import("../../engine/doctor.ts")).diagnose(context),
};
