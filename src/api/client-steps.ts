import * as v from "valibot";

/** POST /v1/tool-requests/{id}. */
export const ToolAnswer = v.object({ text: v.string() });
