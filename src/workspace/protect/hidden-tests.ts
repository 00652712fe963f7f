// Grading changes with tests that their author never saw.
import { packTree } from "../tree/archive.ts";
import { isTestFile } from "../tree/test-files.ts";

interface HiddenTests {
  grade: string;
  timeoutMs?: number;
  hiddenFolder: string;
  hiddenPaths: string[];
}

/** Tests that the changes add are left out of the check, as one could end it early. */
export async function checkWithHiddenTests(
  { grade: command, timeoutMs, hiddenFolder, hiddenPaths }: HiddenTests,
  changed: { path: string }[],
): Promise<{ command: string; timeoutMs?: number; protect: string[]; allowEmpty: boolean; overlay: string }> {
  const ownTests = changed.map(({ path }) => path).filter(isTestFile);
  const protect = [...hiddenPaths, ...ownTests].map((path) => `./${path}`);
  const tar = Buffer.concat(await Array.fromAsync(packTree(hiddenFolder)));
  return { command, timeoutMs, protect, allowEmpty: true, overlay: tar.toString("base64") };
}
