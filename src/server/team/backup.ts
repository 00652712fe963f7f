// A server's whole state as one archive, made while it runs.
// The logs' lengths are taken first, then the databases, then the files, so nothing refers to what came after it.

import { Database } from "bun:sqlite";
import { copyFileSync, existsSync, mkdirSync, renameSync, statSync, truncateSync } from "node:fs";
import { dirname, join } from "node:path";
import { messageOf, TangleError } from "../../base/errors.ts";
import { shellQuote } from "../../base/shell.ts";
import { prepareHome } from "../../engine/private-home.ts";
import { databasePath } from "../../engine/store/damage.ts";
import { configPath } from "../../formats/config-file.ts";
import { withTempFolder } from "../../workspace/tree/remove.ts";
import { namesIn } from "../../workspace/tree/walk.ts";
import { serverFolder, userFolder } from "./settings.ts";

const FORMAT = 1;
const MANIFEST = "backup.json";
const DATABASES = ["server/keys.db", "server/team.db", "server/users/*/state.db"];
const LOGS = "server/users/*/runs/*/events.jsonl";
/** A sandbox's files keep their owners, and the attributes that mark a replaced folder. */
const TAR = ["tar", "--gzip", "--numeric-owner", "--xattrs", "--xattrs-include=*"];
/** What GNU tar says of files that a running server changes or removes under it. */
const BUSY =
  /file changed as we read it|File removed before we read it|File shrank by|socket ignored|Warning: Cannot \w+: No such file/;

interface Manifest {
  format: number;
  createdAt: string;
  /** The length of each run's log when the databases were copied. */
  logs: Record<string, number>;
}

export interface Backup {
  createdAt: string;
  users: string[];
  /** What is not in it, or was not put in place. */
  problems: string[];
}

const matching = (cwd: string, pattern: string): string[] => [...new Bun.Glob(pattern).scanSync({ cwd })];
const usersIn = (home: string): string[] => namesIn(serverFolder(home), "users");

/** In a user namespace of its own, an ordinary user can read the files that an agent has locked. */
function asOwner(): string[] {
  const prefix = ["unshare", "--map-root-user"];
  return process.getuid?.() !== 0 && Bun.which("unshare") && Bun.spawnSync([...prefix, "true"]).success ? prefix : [];
}

interface Files {
  stdin?: number;
  stdout?: number;
}

interface TarOutcome {
  exitCode: number;
  problems: string[];
}

async function runTar(command: string[], { stdin, stdout }: Files, signal: AbortSignal): Promise<TarOutcome> {
  const env = { PATH: process.env.PATH, LC_ALL: "C" };
  const child = Bun.spawn(command, { stdin, stdout: stdout ?? "ignore", stderr: "pipe", env, signal });
  const [said, exitCode] = await Promise.all([child.stderr.text(), child.exited]);
  signal.throwIfAborted();
  return { exitCode, problems: said.split("\n").filter((line) => line && !BUSY.test(line)) };
}

function copyDatabases(home: string, staging: string): string[] {
  return DATABASES.flatMap((pattern) => matching(home, pattern)).flatMap((path) => {
    mkdirSync(dirname(join(staging, path)), { recursive: true, mode: 0o700 });
    try {
      using database = new Database(join(home, path), { readonly: true });
      database.run("PRAGMA busy_timeout = 5000");
      database.run("VACUUM INTO ?", [join(staging, path)]);
      return [];
    } catch (thrown) {
      return `${path}: ${messageOf(thrown)}`;
    }
  });
}

/** Writes the archive to an open file. */
export async function backUpServer(home: string, stdout: number, signal: AbortSignal): Promise<Backup> {
  if (!existsSync(join(serverFolder(home), "keys.db"))) {
    const nextStep = "Run this on the server's machine, with its TANGLE_HOME.";
    throw new TangleError("NOT_FOUND", `No server has used ${home}`, { nextStep });
  }
  return withTempFolder(home, async (staging) => {
    const lengthOf = (path: string): number => statSync(join(home, path), { throwIfNoEntry: false })?.size ?? 0;
    const logs = Object.fromEntries(matching(home, LOGS).map((path) => [path, lengthOf(path)]));
    const manifest: Manifest = { format: FORMAT, createdAt: new Date().toISOString(), logs };
    const unread = copyDatabases(home, staging);
    await Bun.write(join(staging, MANIFEST), JSON.stringify(manifest));
    if (existsSync(configPath(home))) copyFileSync(configPath(home), configPath(staging));
    const live = [...DATABASES.map((path) => `${path}*`), "server/engine.lock"];
    const { exitCode, problems } = await runTar(
      [
        ...[...asOwner(), ...TAR, "--create", "--file=-", "--sparse", "--ignore-failed-read"],
        ...["-C", staging, ...namesIn(staging, "")],
        ...["--anchored", "--no-wildcards-match-slash", ...live.map((pattern) => `--exclude=${pattern}`)],
        ...["-C", home, "server"],
      ],
      { stdout },
      signal,
    );
    if (exitCode > 1) throw new TangleError("UNAVAILABLE", "The backup was not written", { cause: problems[0] });
    return { createdAt: manifest.createdAt, users: usersIn(home), problems: [...unread, ...problems] };
  });
}

const notRestored = (cause: string | undefined): TangleError =>
  new TangleError("FILE_INVALID", "Nothing was restored", {
    cause,
    nextStep: "It takes a whole file from `tangle serve backup`, and room to unpack it.",
  });

/** Reads an archive from an open file, into a home that no server has used. It appears whole or not at all. */
export async function restoreServer(home: string, stdin: number, signal: AbortSignal): Promise<Backup> {
  if (existsSync(serverFolder(home))) {
    throw new TangleError("CONFLICT", `${home} already holds a server's state`, {
      nextStep: "Restore into a new TANGLE_HOME, and start the server on that. Nothing is overwritten.",
    });
  }
  prepareHome(home);
  return withTempFolder(home, async (staging) => {
    const command = [...TAR, "--extract", "--file=-", "--preserve-permissions", "-C", staging];
    const { exitCode, problems } = await runTar(command, { stdin }, signal);
    if (exitCode !== 0) throw notRestored(problems[0]);
    const manifest = Bun.file(join(staging, MANIFEST));
    if (!(await manifest.exists())) throw notRestored("it is not a server's backup");
    const { format, createdAt, logs }: Manifest = await manifest.json();
    if (format > FORMAT) throw notRestored("a later version of tangle made it");
    for (const path of matching(staging, LOGS)) {
      const log = join(staging, path);
      // A run that is newer than the databases keeps its whole log, as nothing will resume it.
      truncateSync(log, Math.min(logs[path] ?? Number.POSITIVE_INFINITY, statSync(log).size));
    }
    const keepsConfig = existsSync(configPath(home));
    const config = keepsConfig ? join(home, "config.restored.json") : configPath(home);
    if (existsSync(configPath(staging))) {
      renameSync(configPath(staging), config);
      if (keepsConfig) problems.push(`This home keeps its own config.json. The backup's is ${config}`);
    }
    for (const name of usersIn(staging).filter((one) => !existsSync(databasePath(userFolder(staging, one))))) {
      const fix = `TANGLE_HOME=${shellQuote(userFolder(home, name))} tangle engine restore`;
      problems.push(
        `The backup lacks the database of ${name}, which was damaged. Bring back its last copy with: ${fix}`,
      );
    }
    renameSync(serverFolder(staging), serverFolder(home));
    return { createdAt, users: usersIn(home), problems };
  });
}
