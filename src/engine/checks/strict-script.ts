// Rewrites a check so that a failure in a pipe or on an earlier line fails it. `set -eo pipefail` would also fail
// honest commands, such as `yes | head`, and would pass `! npm test | grep FAIL`. What is added is POSIX sh.
import {
  type AndOr,
  type Command,
  type CompoundList,
  type Pipeline,
  type PipelineNode,
  parse,
  type Statement,
} from "unbash";
import { clip } from "../../base/format.ts";
import { shellQuote } from "../../base/shell.ts";

type Node = PipelineNode | AndOr;
type Span = { pos: number; end: number };

interface Place {
  /** Nothing around it handles a failure, so one may end the shell. */
  mayExit: boolean;
  /** Its status is a question, as after `if`. */
  isCondition?: boolean;
}

const SIGPIPE_STATUS = 141;
const MAX_DRAINED_BYTES = 64 * 1024 * 1024;

const FUNCTIONS = [
  "__tangle=$(mktemp -d)",
  // The arguments are a stage's status, its pipe, and the highest status that is no failure.
  `__tangle_stage() { [ $1 -le $3 ] || [ $1 = ${SIGPIPE_STATUS} ] || echo $1 >> "$__tangle/$2"; }`,
  `__tangle_pipe() { set -- $1 $2 $(cat "$__tangle/$2" 2>/dev/null); rm -f "$__tangle/$2"; [ $1 = 0 ] || return $1; return \${3:-0}; }`,
  `__tangle_drain() { head -c ${MAX_DRAINED_BYTES} >/dev/null; return $1; }`,
].join("; ");

/** `|| exit` would turn off a `set -e` within the command. */
function exitOnFailure(command: string): string {
  const notice = `The check stops here, as this failed: ${clip(command, 200)}. Add "|| true" to a step that may fail.`;
  return `; case $? in 0) ;; *) set -- $?; printf '%s\\n' ${shellQuote(notice)} >&2; exit $1 ;; esac`;
}

const GREP = /^([ef]?grep|rg)$/;
const QUESTION = /^(\[|test|command|which|type|hash|[ef]?grep|rg)$/;
const TIDYING = /^(rm|rmdir|mkdir|kill|pkill|killall|let|read|which|type)$/;
/** With its errors silenced, such a command is looking for something that may not be there. */
const LOOKS_FOR_FILE = /^(source|\.|ls|cat|find|cp|mv|git)$/;
const SHELL = /(^|\/)(ba|da)?sh$/;
const SUBSTITUTION = /\$\(([^()"\n#;]+)\)/g;
const RUNS_CHECKS = /test|spec|check|verify|prove|bats|tap|make|mvn|lint|build|tsc/;
const NEVER_ENDS = /(^|\s)(-f|-F|--follow|ping|watch|yes|while)(\s|$)/;
const LEAVES = /\b(exit|false|return|break|continue)\b/;

const programOf = (node: Node | undefined): string => (node?.type === "Command" ? (node.name?.value ?? "") : "");
const lastStage = (node: Node): Node => (node.type === "Pipeline" ? (node.commands.at(-1) ?? node) : node);

const isQuestion = (node: Node): boolean =>
  node.type === "TestCommand" || node.type === "ArithmeticCommand" || QUESTION.test(programOf(lastStage(node)));

class Rewrite {
  private readonly openings = new Map<number, string>();
  private readonly closings = new Map<number, string>();
  /** By where it starts: where a word ends, and what takes its place. */
  private readonly replacements = new Map<number, [end: number, text: string]>();
  private hasPipes = false;

  constructor(
    private readonly script: string,
    private readonly cutOutputFile: string | undefined,
  ) {}

  get text(): string {
    const places = [
      ...new Set([0, ...this.openings.keys(), ...this.closings.keys(), ...this.replacements.keys()]),
    ].sort((a, b) => a - b);
    const parts = places.map((at, index) => {
      const added = (this.closings.get(at) ?? "") + (this.openings.get(at) ?? "");
      const [from, replacement] = this.replacements.get(at) ?? [at, ""];
      return added + replacement + this.script.slice(from, places[index + 1]);
    });
    return (this.hasPipes ? `${FUNCTIONS}; ` : "") + parts.join("");
  }

  statements(statements: readonly Statement[], place: Place): void {
    for (const [index, { command, background }] of statements.entries()) {
      const next = statements[index + 1]?.command;
      const readsStatus = next && !/^(echo|printf)$/.test(programOf(next)) ? this.textOf(next) : "";
      if (background || readsStatus.includes("PIPESTATUS")) continue;
      const own = { ...place, mayExit: place.mayExit && !readsStatus.includes("$?") };
      if (own.mayExit) this.exitOnFailure(command);
      this.visit(command, own);
    }
  }

  private textOf({ pos, end }: Span): string {
    return this.script.slice(pos, end);
  }

  /** Call it for the outer node first. */
  private wrap({ pos, end }: Span, opening: string, closing: string): void {
    this.openings.set(pos, (this.openings.get(pos) ?? "") + opening);
    this.closings.set(end, closing + (this.closings.get(end) ?? ""));
  }

  /** Whether `a && b` means "b if a", so that a failure of `a` is only a no. */
  private isGuarded({ commands, operators }: AndOr): boolean {
    const [first, last] = [commands[0] as Node, commands.at(-1) as Node];
    if (operators.at(-1) !== "&&") return false;
    return LEAVES.test(this.textOf(last)) || (isQuestion(first) && !isQuestion(last));
  }

  private exitOnFailure(node: Node): void {
    if (node.type === "AndOr" && this.isGuarded(node)) {
      this.wrap(node.commands.at(-1) as Node, "{ ", `${exitOnFailure(this.textOf(node))}; }`);
      return;
    }
    const inner = node.type === "Redirected" ? node.command : node;
    const countsMatches = inner.type === "Command" && !inner.name && /\bgrep\b/.test(this.textOf(inner));
    const hasOwnStatus = ["Command", "Pipeline", "AndOr", "Subshell", "TestCommand"].includes(inner.type);
    const isLast = this.script.slice(node.end).trim() === "";
    if (hasOwnStatus && !countsMatches && !isLast && !this.mayFail(inner))
      this.wrap(node, "", exitOnFailure(this.textOf(node)));
  }

  private mayFail(node: Node): boolean {
    const program = programOf(node);
    if (program === "wait") return /\bp?kill\b/.test(this.script.slice(0, node.pos));
    return TIDYING.test(program) || (LOOKS_FOR_FILE.test(program) && /2> ?\/dev\/null/.test(this.textOf(node)));
  }

  /** A script that is given to a shell as text, and tests whose output is only put into another command's words. */
  private command(node: Command, { mayExit }: Place): void {
    for (const [index, word] of node.args.entries()) {
      const flag = node.args[index - 1]?.text ?? "";
      const isScript =
        SHELL.test(programOf(node)) && /^-[a-z]*c$/.test(flag) && /^('[^']*'|"[^"$`\\]*")$/.test(word.text);
      if (isScript)
        this.replacements.set(word.pos, [
          word.end,
          shellQuote(strictScript(word.text.slice(1, -1), this.cutOutputFile)),
        ]);
      for (const { index: at, 1: inner = "" } of mayExit && !word.text.includes("'")
        ? word.text.matchAll(SUBSTITUTION)
        : []) {
        if (!RUNS_CHECKS.test(inner) || LOOKS_FOR_FILE.test(inner.split(" ")[0] ?? "") || /\bgrep\b/.test(inner))
          continue;
        const pos = word.pos + at + "$(".length;
        this.hasPipes = true;
        this.wrap(node, "{ ", `; __tangle_pipe $? ${pos}; }`);
        this.wrap({ pos, end: pos + inner.length }, "{ ", `; } || __tangle_stage $? ${pos} 0`);
      }
    }
  }

  private visit(node: Node, place: Place): void {
    const run = (list: CompoundList | undefined): void => this.statements(list?.commands ?? [], place);
    const ask = (list: CompoundList): void => this.statements(list.commands, { mayExit: false, isCondition: true });
    if (node.type === "Command") this.command(node, place);
    else if (node.type === "Pipeline") this.pipeline(node, place);
    else if (node.type === "AndOr") this.andOr(node, place);
    else if (node.type === "Redirected") this.visit(node.command, place);
    else if (node.type === "Subshell") this.statements(node.body.commands, { ...place, mayExit: !place.isCondition });
    else if (node.type === "Case") for (const { body } of node.items) run(body);
    else if (node.type === "If") {
      for (const branch of [node, ...node.elif]) {
        ask(branch.clause);
        run(branch.then);
      }
      run(node.else);
    } else if (node.type === "While") {
      ask(node.clause);
      run(node.body);
    } else if (node.type === "For" || node.type === "ArithmeticFor" || node.type === "BraceGroup") run(node.body);
  }

  private andOr(node: AndOr, place: Place): void {
    for (const [index, operand] of node.commands.entries()) {
      const later = node.operators.slice(index);
      const isCondition = place.isCondition || (later.length > 0 && this.isGuarded(node));
      this.visit(operand, { isCondition, mayExit: place.mayExit && !isCondition && !later.includes("||") });
    }
  }

  /** Searching a command's output is a question, and searching its error message means that it should fail. */
  private expectsFailure(node: Pipeline, { isCondition }: Place): boolean {
    const [first, last] = [node.commands[0] as Node, lastStage(node)];
    if (node.prefixes.some(({ type }) => type === "Negation")) return true;
    if (!GREP.test(programOf(last)) || /\s(-[a-zA-Z]*v|--invert)/.test(this.textOf(last))) return false;
    const readsErrors = node.operators[0] === "|&" || this.textOf(first).includes("2>&1");
    return isCondition || (readsErrors && !RUNS_CHECKS.test(this.textOf(first)));
  }

  private pipeline(node: Pipeline, place: Place): void {
    const { commands: stages, pos: id } = node;
    if (stages.length < 2 || this.expectsFailure(node, place)) return;
    this.hasPipes = true;
    this.wrap(node, "{ ", `; __tangle_pipe $? ${id}; }`);
    const source = this.textOf(stages[0] as Node);
    for (const [index, stage] of stages.entries()) {
      const program = programOf(stage);
      const isGrep = GREP.test(program);
      if (index < stages.length - 1 && !this.mayFail(stage))
        this.wrap(stage, "{ ( ", ` ) || __tangle_stage $? ${id} ${Number(isGrep)}; }`);
      const cutsOutput = index > 0 && (isGrep || /^(head|tail)$/.test(program)) && !NEVER_ENDS.test(source);
      if (cutsOutput && index === 1 && this.cutOutputFile && RUNS_CHECKS.test(source))
        this.wrap(stage, `{ tee -a ${shellQuote(this.cutOutputFile)} | `, "; }");
      // Reading the rest lets the earlier stages finish, and so tell whether they failed.
      if (cutsOutput) this.wrap(stage, "{ ", "; __tangle_drain $?; }");
      this.visit(stage, { mayExit: true });
    }
  }
}

/** What a pipe cuts from the output of tests is added to `cutOutputFile`. A script that cannot be parsed is left alone. */
export function strictScript(script: string, cutOutputFile?: string): string {
  const { commands, errors } = parse(script);
  if (errors?.length) return script;
  const rewrite = new Rewrite(script, cutOutputFile);
  rewrite.statements(commands, { mayExit: !/\bset \+e/.test(script) });
  return rewrite.text;
}
