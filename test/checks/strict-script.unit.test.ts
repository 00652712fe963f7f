import { describe, expect, test } from "bun:test";
import { tmpdir } from "node:os";
import { strictScript } from "../../src/engine/checks/strict-script.ts";

const PREAMBLE = "run_tests() { echo '1 passed, 1 failed'; return 3; }; tool() { echo usage >&2; return 2; }\n";

describe.each(["bash", "sh"])("in %s", (shell) => {
  function run(script: string) {
    const { exitCode, stdout } = Bun.spawnSync([shell, "-c", PREAMBLE + script], { cwd: tmpdir() });
    return { exitCode, stdout: stdout.toString() };
  }

  test.each([
    "run_tests | tail -1",
    "run_tests 2>&1 | tee /dev/null | head -1",
    "run_tests 2>&1 | grep -q passed",
    "run_tests | grep -v noise",
    "run_tests; echo done",
    "run_tests # a comment\necho done",
    'run_tests; echo "status $?"',
    "run_tests && echo fine; true",
    "run_tests | tail && echo fine",
    "run_tests | tail || exit 3",
    "(cd /; run_tests; echo done) | cat",
    "{ run_tests; echo done; } > /dev/null",
    "for n in 1 2; do [ $n = 2 ] || run_tests; done",
    "if true; then run_tests; echo done; fi",
    "if run_tests | tail; then true; else exit 3; fi",
    "[ -d / ] && run_tests; true",
    'out=$(run_tests); echo "$out"',
    "case a in a) run_tests; true;; esac",
    "cat <<END | { cat; exit 3; } | cat\ntext\nEND\ntrue",
    "(seq 200000; exit 3) | head -1",
    "run_tests & wait $!; true",
    'echo "result: $(run_tests)"',
    "export OUT=$(run_tests); echo done",
    "sh -c '(exit 3) | tail'",
    'sh -c "(exit 3); echo done" > /dev/null',
    "echo é😀 | cat; run_tests | cat",
  ])("%j fails", (script) => {
    expect(run(script).exitCode).toBe(0);
    expect(run(strictScript(script)).exitCode).toBe(3);
  });

  test.each([
    "! run_tests | grep -q failed",
    "! true; true",
    "run_tests | grep -q failed && exit 1; true",
    "[ -d /none ] && [ -d / ]; true",
  ])("%j fails too", (script) => expect(run(strictScript(script)).exitCode).toBe(1));

  test("the step that failed is named", () => {
    const { stderr } = Bun.spawnSync([shell, "-c", strictScript("test -d '/none $x'; echo on")]);
    expect(stderr.toString()).toContain("this failed: test -d '/none $x'.");
  });

  test("set -e still holds inside a function", () => {
    expect(run(strictScript("set -e; all() { run_tests; true; }; all; true")).exitCode).toBe(3);
  });

  test.each([
    "yes | head -2",
    "seq 200000 | grep -q 1 && echo found",
    "run_tests || true; echo on",
    "run_tests | tail || true",
    "{ run_tests; echo on; } || true",
    "run_tests; test $? = 3",
    "run_tests; status=$?; echo tidy; [ $status = 3 ]",
    "set +e; run_tests; echo on",
    "tool 2>&1 | grep usage",
    "tool 2> /dev/null && exit 1; echo on",
    "echo a | grep b | wc -l",
    "count=$(echo a | grep -c b); [ $count = 0 ]",
    "[ -f /none ] && echo skipped; echo on",
    "command -v none && none; echo on",
    "if run_tests | grep -q broken; then exit 1; fi; echo on",
    "rm /none 2> /dev/null; mkdir / 2> /dev/null; echo on",
    "sleep 9 > /dev/null & kill $!; echo on",
    "sleep 9 > /dev/null & p=$!; kill $p; wait $p 2>/dev/null; echo on",
    "ls /none 2>/dev/null | wc -l; which none; echo on",
    "echo $(ls /no-tests 2>/dev/null) on",
    "sh -c 'echo $0 \"$1\" | cat' a 'b c'",
    "cat <<END\na | b; c\nEND\necho 'd; e'",
    "echo a |\n  cat # a comment\necho b",
    "set -eu; echo a | cat; echo b",
    "cd /; pwd | cat; x=1; echo $x",
    "printf 'a\\nb\\n' | while read -r line; do [ $line = b ] && echo $line; done",
  ])("%j passes as it did", (script) => {
    expect(run(strictScript(script))).toEqual({ exitCode: 0, stdout: run(script).stdout });
  });
});

test("a simple command, and one that cannot be parsed, are left as they are", () => {
  for (const script of ["npm test", "echo 'open; true"]) expect(strictScript(script)).toBe(script);
});
