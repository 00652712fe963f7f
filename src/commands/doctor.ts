import type { DoctorCheck, DoctorReport } from "../api/engine.ts";
import { EXIT } from "../cli/errors.ts";
import { columns } from "../cli/format.ts";
import { oneLine } from "../cli/sanitise.ts";
import { isTerminal, STDOUT, styleFor, terminalWidth } from "../cli/terminal.ts";
import { call } from "../client/call.ts";
import { clientCommand } from "./shared/command.ts";

const MIN_DETAIL_WIDTH = 30;

function render({ ok, checks }: DoctorReport): string {
  const { bold, cyan, dim, green, red, yellow } = styleFor(STDOUT);
  const margin = "  ✓   ".length + Math.max(...checks.map(({ name }) => name.length));
  const room = isTerminal(STDOUT) ? Math.max(MIN_DETAIL_WIDTH, terminalWidth(STDOUT) - margin) : undefined;
  const linesOf = (detail: string): string[] => (room ? Bun.wrapAnsi(detail, room).split("\n") : [detail]);
  const label = (check: DoctorCheck): string =>
    `${check.ok ? green("✓") : (ok ? yellow : red)("✗")} ${oneLine(check.name)}`;
  const rowsOf = (check: DoctorCheck): string[][] => [
    ...linesOf(oneLine(check.detail)).map((line, index) => [index === 0 ? label(check) : "", line]),
    ...(check.fix ? [["", `${dim("→")} ${cyan(oneLine(check.fix))}`]] : []),
  ];
  const sections = [...Map.groupBy(checks, ({ group }) => oneLine(group))].map(
    ([title, members]) =>
      `${bold(title.charAt(0).toUpperCase() + title.slice(1))}\n${columns(members.flatMap(rowsOf), "  ")}`,
  );
  const verdict = ok
    ? `${green("✓")} Ready to run a prompt ${dim("(no key or login was tried with its provider)")}`
    : `${red("✗")} Not ready: a prompt needs the default runtime, git, and one agent with credentials`;
  return [...sections, verdict].join("\n\n");
}

export default clientCommand({
  details: "Gives the fix for each thing that does not work. Exits 69 unless a prompt could run with no flags.",
  examples: ["tangle doctor", "tangle doctor --json"],
  async run({ client }) {
    const report = await call(client, "GET /v1/doctor");
    return { data: report, text: render(report), exitCode: report.ok ? 0 : EXIT.unavailable };
  },
});
