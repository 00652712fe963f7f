#!/usr/bin/env -S bun --no-env-file --config=/dev/null
const argv: string[] = process.argv.slice(2);
const role: string | undefined = argv[0] === "internal" ? argv[1] : undefined;

/** Most of the time of a bare `--help` goes on loading modules. If the write fails, `runCli` tries again and says why. */
async function printOverview(): Promise<boolean> {
  const [{ renderHelp }, { root }] = await Promise.all([import("./cli/help.ts"), import("./commands/index.ts")]);
  return Bun.write(Bun.stdout, `${await renderHelp(root, [])}\n`).then(
    () => true,
    () => false,
  );
}

// The engine and the guest load nothing of the CLI: there is a guest in every sandbox, so its size and start count.
if (role === "guest") {
  const { runGuest } = await import("./guest/main.ts");
  await runGuest(argv.slice(2));
} else if (role === "hooks") {
  const { runHooks } = await import("./guest/hook-runner/main.ts");
  await runHooks(argv.slice(2));
} else if (role === "compile-guest") {
  const { runGuestCompiler } = await import("./drivers/linux-guest/compile.ts");
  await runGuestCompiler(argv[2] as string);
} else if (role === "schema") {
  const [{ schemaProblems }, { schema, value }] = await Promise.all([import("./graph/answer.ts"), Bun.stdin.json()]);
  await Bun.write(Bun.stdout, JSON.stringify(schemaProblems(schema, value)));
} else if (role === "engine") {
  const { runEngine } = await import("./server/local.ts");
  await runEngine();
} else if (role === "complete") {
  const { printCompletions } = await import("./commands/shared/complete.ts");
  await printCompletions(argv.slice(2));
  process.exit(0);
} else if (argv.every((word) => word === "--help" || word === "-h") && (await printOverview())) {
  process.exit(0);
} else {
  const [{ runCli }, { root }, { keyDialogue }] = await Promise.all([
    import("./cli/run.ts"),
    import("./commands/index.ts"),
    import("./client/auth/dialogue.ts"),
  ]);
  keyDialogue.load = async () => (await import("./commands/shared/key-dialogue.ts")).dialogue;
  process.exit(await runCli(root, argv));
}

export {};
