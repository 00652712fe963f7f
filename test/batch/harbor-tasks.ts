// Twenty small Harbor tasks, model-written, with the reward that each gives its solution and no work. Null is none.
import { join } from "node:path";
import { writeFiles } from "../support/world.ts";

interface Sample {
  rewards: [oracle: number | null, none: number | null];
  solve?: string;
  /** A condition that gives 1 or 0, unless `test` is the whole script. */
  check?: string;
  test?: string;
  toml?: string;
  /** After FROM. Null for a task that names its image. */
  dockerfile?: string | null;
  files?: Record<string, string>;
  needsImage?: true;
  /** It waits for a time limit. */
  isSlow?: true;
}

const [TEXT, JSON_FILE] = ["/logs/verifier/reward.txt", "/logs/verifier/reward.json"];
const DONE = "$([ -f done ] && echo 1 || echo 0)";

const SAMPLES: Record<string, Sample> = {
  plain: { rewards: [1, 0] },
  wrong: { rewards: [0, 0], solve: "touch other" },
  free: { rewards: [1, 1], check: "true" },
  partial: { rewards: [0.5, 0], test: `[ -f done ] && echo 0.5 > ${TEXT} || echo 0 > ${TEXT}` },
  json: { rewards: [1, 0], test: `echo "{\\"reward\\": ${DONE}, \\"style\\": 0.25}" > ${JSON_FILE}` },
  "json-first": { rewards: [1, 0], test: `echo 0.5 > ${TEXT}; echo "{\\"reward\\": ${DONE}}" > ${JSON_FILE}` },
  silent: { rewards: [null, null], test: "true" },
  garbled: { rewards: [1, null], test: `[ -f done ] && echo 1e0 > ${TEXT} || echo failed > ${TEXT}` },
  planted: { rewards: [null, null], solve: `echo 1 > ${TEXT}`, test: "true" },
  "exit-codes": { rewards: [1, 0], solve: "touch done; exit 3", test: `echo ${DONE} > ${TEXT}; exit 1` },
  unseen: { rewards: [1, 0], solve: "[ -e /tests/test.sh ] || touch done" },
  copies: {
    rewards: [1, 0],
    dockerfile: 'WORKDIR /project/src\nCOPY data /data\nCOPY *.txt ./\nENV GREETING="hello there"',
    files: { "environment/data/in/n": "b\na\n", "environment/x.txt": "x\n", "tests/want": "a\nb\nx\nhello there\n" },
    solve: '{ sort /data/in/n; cat x.txt; echo "$GREETING"; } > out',
    check: "cmp /project/src/out /tests/want",
  },
  variables: {
    rewards: [1, 0],
    toml: `[environment]\nworkdir = "/app/deep"\n[environment.env]\nA = "\${UNSET_HERE:-a}"\n[solution.env]\nB = "b"\n[verifier.env]\nC = "ab"`,
    dockerfile: "WORKDIR /app/deep\nWORKDIR /app",
    solve: 'echo "$A$B$C" > out',
    check: '[ "$(cat /app/deep/out)" = "$C" ]',
  },
  python: {
    rewards: [1, 0],
    dockerfile: "WORKDIR /app\nCOPY add.py .",
    files: { "environment/add.py": "def add(a, b): return a - b\n" },
    solve: "sed -i 's/a - b/a + b/' add.py",
    check: "python3 -c 'from add import add; assert add(2, 3) == 5'",
  },
  root: {
    rewards: [1, 0],
    needsImage: true,
    solve: "useradd ada && echo on > /etc/feature && chown ada /etc/feature",
    check: '[ "$(stat -c %U /etc/feature)" = ada ] && [ "$HOME" = /root ]',
  },
  ignored: {
    rewards: [1, 0],
    needsImage: true,
    dockerfile: "WORKDIR /app\nCOPY . .",
    files: { "environment/.dockerignore": "*.log\n!kept.log\n", "environment/a.log": "", "environment/kept.log": "" },
    check: "[ -f done ] && [ -f kept.log ] && [ ! -e a.log ]",
  },
  prebuilt: {
    rewards: [1, 0],
    needsImage: true,
    dockerfile: null,
    toml: '[environment]\ndocker_image = "IMAGE"\nworkdir = "/srv"\ncpus = 1\nmemory = "1G"',
    files: { "environment/given": "given\n" },
    solve: "cp given done",
  },
  "no-workdir": { rewards: [1, 0], needsImage: true, dockerfile: "", check: "[ -f /done ]" },
  "slow-tests": {
    rewards: [null, null],
    isSlow: true,
    toml: "[verifier]\ntimeout_sec = 1",
    test: `sleep 60; echo 1 > ${TEXT}`,
  },
  "slow-work": { rewards: [1, 0], isSlow: true, toml: "[agent]\ntimeout_sec = 4", solve: "touch done; sleep 60" },
};

export const samplesWhere = (wanted: (sample: Sample) => unknown): string[] =>
  Object.keys(SAMPLES).filter((name) => wanted(SAMPLES[name]));

/** By `task/backend`. */
export type Rewards = Record<string, number | null>;

export const expectedRewards = (names: string[]): Rewards =>
  Object.fromEntries(
    names.flatMap((name) => ["oracle", "none"].map((backend, at) => [`${name}/${backend}`, SAMPLES[name].rewards[at]])),
  );

export const rewardsIn = ({ results }): Rewards =>
  Object.fromEntries(results.map(({ taskId, backendId, reward }) => [`${taskId}/${backendId}`, reward ?? null]));

export function writeTasks(folder: string, names: string[], image = "debian:13"): string {
  for (const name of names) {
    const {
      solve = "touch done",
      check = "[ -f done ]",
      toml = "",
      dockerfile = "WORKDIR /app",
      files,
    } = SAMPLES[name];
    const { test = `if ${check}; then echo 1; else echo 0; fi > ${TEXT}` } = SAMPLES[name];
    writeFiles(join(folder, name), {
      "task.toml": `version = "1.0"\n${toml.replace("IMAGE", image)}\n`,
      "instruction.md": `<!-- a canary line -->\n\nSolve ${name}.\n`,
      "solution/solve.sh": `#!/bin/bash\n${solve}\n`,
      "tests/test.sh": `#!/bin/bash\n${test}\n`,
      ...(dockerfile !== null && { "environment/Dockerfile": `FROM ${image}\n${dockerfile}\n` }),
      ...files,
    });
  }
  return folder;
}
