import type { PromptResult, TurnEvent } from "../../../api/prompt.ts";
import { PromptFold } from "../../../api/prompt-fold.ts";
import { createSanitiser, oneLine, sanitise } from "../../../cli/sanitise.ts";
import { STDOUT, terminalWidth } from "../../../cli/terminal.ts";
import { diffstat, noteLines } from "../../../cli/views/changes.ts";
import { backendLabel, checkLines, toolCallLine, toolFailureLine } from "../../../cli/views/prompt.ts";
import type { RunView } from "../../../cli/views/run-view.ts";

const LISTED_FILES = 20;

export default {
  logReader(style) {
    const clean = createSanitiser();
    const width = terminalWidth(STDOUT);
    let [text, isMidLine] = ["", false];
    const write = (more: string): void => {
      text += more;
      if (more) isMidLine = !more.endsWith("\n");
    };
    const line = (whole: string): void => write(`${isMidLine ? "\n" : ""}${whole}\n`);
    const fold = new PromptFold(({ event, data }) => {
      if (event === "execution.started" && data.backend)
        line(`${style.cyan("•")} ${oneLine(backendLabel(data.backend))}`);
      else if (event === "text") write((data.startsPart && isMidLine ? "\n" : "") + clean(data.text));
      else if (event === "tool.called") line(toolCallLine(data.tool, data.state, style, width));
      else if (event === "tool.failed") line(toolFailureLine(data.tool, data.state, style, width));
      else if (event === "verify.completed") line(checkLines(data, style));
    });
    return (event) => {
      text = "";
      fold.add(event);
      return text;
    };
  },

  report: ({ response, verification, changes }, style) =>
    [
      sanitise(response ?? "").trim(),
      verification && checkLines(verification, style),
      changes?.files.length && diffstat(changes, style, LISTED_FILES),
      noteLines(changes?.notes, style),
    ]
      .filter(Boolean)
      .join("\n\n"),
} satisfies RunView<TurnEvent, PromptResult>;
