// Tests that the author of some work never saw.
import { shellJoin } from "../../base/shell.ts";
import { packTree } from "../tree/archive.ts";
import { nameOf } from "../tree/paths.ts";
import { isTestFile } from "../tree/test-files.ts";

/** In a check, it stands for the hidden tests' files. */
const TESTS_SLOT = "{tests}";

export const withoutTestsSlot = (command: string): string => command.replaceAll(TESTS_SLOT, "").trim();

export function fillTestsSlot(command: string, paths: string[]): string {
  // Fixtures and helpers are not run, where a name tells them from tests.
  const named = paths.filter((path) => isTestFile(nameOf(path)));
  const files = shellJoin((named.length > 0 ? named : paths).map((path) => `./${path}`));
  return command.replaceAll(TESTS_SLOT, () => files);
}

interface HiddenFolder {
  grade: string;
  timeoutMs?: number;
  hiddenFolder: string;
  hiddenPaths: string[];
}

interface HiddenCheck {
  command: string;
  timeoutMs?: number;
  protect: string[];
  allowEmpty: boolean;
  /** A tar of the hidden tests, in base64. */
  overlay: string;
}

export async function checkWithHiddenTests(task: HiddenFolder): Promise<HiddenCheck> {
  const { grade: command, timeoutMs, hiddenFolder, hiddenPaths } = task;
  const tar = Buffer.concat(await Array.fromAsync(packTree(hiddenFolder)));
  return {
    command,
    timeoutMs,
    protect: hiddenPaths.map((path) => `./${path}`),
    allowEmpty: true,
    overlay: tar.toString("base64"),
  };
}
