// Each look at the test split makes it a little less of a test, so each is kept.
import { appendFileSync, existsSync } from "node:fs";
import * as v from "valibot";
import type { Unsealing } from "../../../../api/batch/result.ts";
import { messageOf, TangleError } from "../../../../base/errors.ts";
import { validate } from "../../../../base/validate.ts";
import { parseUserJson, readUserText } from "../../../../formats/user-file.ts";
import type { Dataset } from "./read.ts";

const Line = v.object({ at: v.string(), reason: v.string(), arms: v.array(v.string()) });

export function logUnsealing({ unsealLog }: Dataset, reason: string, arms: string[]): void {
  try {
    appendFileSync(unsealLog, `${JSON.stringify({ at: new Date().toISOString(), reason, arms })}\n`);
  } catch (thrown) {
    throw new TangleError("FILE_INVALID", "The test split stays sealed, as the reason cannot be logged", {
      cause: messageOf(thrown),
    });
  }
}

export async function readUnsealings({ unsealLog }: Dataset): Promise<Unsealing[]> {
  const lines = existsSync(unsealLog) ? (await readUserText(unsealLog)).split("\n") : [];
  return lines.flatMap((line, index) => {
    const place = `Line ${index + 1} of ${unsealLog}`;
    return line.trim() ? validate(Line, parseUserJson(line, place), "FILE_INVALID", `${place} is not valid`) : [];
  });
}
