// Finds the least of this machine that lets the user's agents and toolchains run, without the rest of their home.

import { existsSync, lstatSync, readdirSync, readlinkSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { CallerEnv } from "../../base/local-engine.ts";
import { tryRead } from "../../base/try-read.ts";
import { type CredentialSign, credentialSign } from "../../workspace/source/credentials.ts";
import { isWithin } from "../../workspace/tree/paths.ts";
import { searchPath, toolLocations, userSitePackages } from "../tool-variables.ts";
import { launchedBy } from "./launcher.ts";

const SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"];
const ETC =
  `alternatives ca-certificates ca-certificates.conf chromium chromium.d crypto-policies fonts java ld.so.cache ld.so.conf
  ld.so.conf.d localtime matplotlibrc maven mime.types os-release perl php pki/ca-trust pki/tls/cert.pem pki/tls/certs
  pki/tls/openssl.cnf postgresql-common protocols services ssl/cert.pem ssl/certs ssl/openssl.cnf terminfo timezone`.split(
    /\s+/,
  );
const VERSIONED_ETC = /^(java-|python3|ld-musl-)/;

/** What `<prefix>/bin` needs beside it. Not the whole prefix: ~/.cargo and an npm prefix's etc hold tokens. */
const PREFIX_PARTS = ["lib", "lib64", "libexec", "include", "share", "ssl", "opt", "Cellar", "boot", "conf/logging"];
/** A prefix with one of these is a JDK, Go or a Python environment, and holds nothing else. */
const WHOLE_PREFIX_MARKS = ["jmods", "lib/jvm.cfg", "pkg/tool", "pyvenv.cfg"];
const PROGRAM_FOLDER = /^(s?bin|shims)$/;
const MAX_LINK_HOPS = 40;
/** On a drive from Windows every file is executable. */
const WINDOWS_FILE = /\.(exe|dll|bat|cmd|ps1|com|msc|cpl|sys|mui)$/i;
/** Anything larger on the PATH was built, not written. */
const MAX_SCRIPT_BYTES = 64 * 1024;
const INTERPRETED = /\.(jar|[cm]?js|py|rb|phar)$/;

export interface VisibleTools {
  /** Real paths to show read-only where they are, none inside another. */
  mounts: string[];
  /** Links that lead to them, by path. */
  links: Map<string, string>;
  /** The programs that launchers look for in the home folder, by their path in it. */
  homeLinks: Record<string, string>;
  /** The real paths of the files among them that hold credentials. */
  withSecrets: Map<string, CredentialSign>;
}

class ToolFinder {
  readonly mounts = new Set<string>();
  readonly links = new Map<string, string>();
  readonly homeLinks: Record<string, string> = {};
  readonly withSecrets = new Map<string, CredentialSign>();
  private readonly homes: string[];
  private readonly notLinks = new Set<string>();

  constructor(
    home: string | undefined,
    private readonly reserved: string[],
    private readonly source?: string,
  ) {
    this.homes = home ? [home, this.resolve(home) ?? home] : [];
  }

  /** The real path, noting each link on the way there. */
  resolve(path: string): string | undefined {
    const pending = path.split("/");
    let real = "/";
    for (let hops = 0; pending.length > 0; ) {
      const next = join(real, pending.shift() as string);
      const target = this.targetOf(next);
      if (target === undefined) {
        real = next;
        continue;
      }
      if (++hops > MAX_LINK_HOPS) return undefined;
      this.links.set(next, target);
      pending.unshift(...target.split("/"));
      if (target.startsWith("/")) real = "/";
    }
    return existsSync(real) ? real : undefined;
  }

  show(path: string): void {
    const real = existsSync(path) ? this.resolve(path) : undefined;
    if (real && !this.holdsHome(real) && !this.isReserved(real)) this.mounts.add(real);
  }

  isShown(path: string): boolean {
    for (let at = path; at !== "/"; at = dirname(at)) if (this.mounts.has(at)) return true;
    return false;
  }

  isReserved(path: string): boolean {
    if (this.source && isWithin(path, this.source)) return true;
    return path === "/tmp" || this.reserved.some((folder) => isWithin(path, folder) || isWithin(folder, path));
  }

  showPathEntry(entry: string): void {
    const folder = this.resolve(entry);
    if (!folder) return;
    const whole = this.isShown(folder) || this.showInstallation(folder);
    if (!whole) for (const packages of ["node_modules", "global"]) this.show(join(folder, packages));
    for (const item of tryRead(() => readdirSync(folder, { withFileTypes: true })) ?? []) {
      const path = join(folder, item.name);
      if (WINDOWS_FILE.test(item.name)) continue;
      if (!whole || item.isSymbolicLink()) this.showProgram(path);
      if (item.isFile() && basename(folder) !== "shims") this.showLaunched(path);
      this.noteSecrets(path);
    }
  }

  private noteSecrets(path: string): void {
    const stats = tryRead(() => statSync(path));
    const real = stats?.isFile() && stats.size <= MAX_SCRIPT_BYTES && tryRead(() => realpathSync(path));
    if (!stats || !real || !this.isShown(real) || real.includes("/node_modules/")) return;
    const name = basename(real);
    const sign = tryRead(() => credentialSign(dirname(real), { path: name, stats }, [name]));
    if (sign) this.withSecrets.set(real, sign);
  }

  private showLaunched(script: string): void {
    for (const named of launchedBy(script)) {
      const inHome = named.startsWith("~/") && named.slice(2);
      const path = inHome ? join(this.homes[0] ?? "/", inHome) : named;
      const file = /^\/(usr|bin|dev)\//.test(path) ? undefined : tryRead(() => statSync(path));
      if (!file?.isFile() || !(file.mode & 0o111 || INTERPRETED.test(path))) continue;
      if (!this.showInstallation(dirname(path))) this.show(path);
      this.showProgram(path);
      this.noteSecrets(path);
      if (inHome) this.homeLinks[inHome] = path;
    }
  }

  /** Most paths share their folders, and every sandbox's start waits for these calls. */
  private targetOf(path: string): string | undefined {
    if (this.notLinks.has(path)) return undefined;
    const target = tryRead(() => (lstatSync(path).isSymbolicLink() ? readlinkSync(path) : undefined));
    if (target === undefined) this.notLinks.add(path);
    return target;
  }

  private showProgram(path: string): void {
    const stats = tryRead(() => statSync(path));
    const program = stats?.isFile() && stats.mode & 0o111 ? this.resolve(path) : undefined;
    if (program && !this.isShown(program) && !this.showInstallation(dirname(program))) this.show(program);
  }

  /** Shows a folder of programs with what they load. False for any other folder, which may hold anything. */
  private showInstallation(folder: string): boolean {
    const packages = folder.match(/^.*?\/node_modules(?=\/|$)/)?.[0];
    if (packages) this.show(packages);
    else if (PROGRAM_FOLDER.test(basename(folder))) this.showPrefix(folder);
    return this.isShown(folder);
  }

  private showPrefix(programs: string): void {
    const prefix = dirname(programs);
    this.show(programs);
    if (this.holdsHome(prefix)) return;
    if (WHOLE_PREFIX_MARKS.some((mark) => existsSync(join(prefix, mark)))) this.show(prefix);
    // ~/.local/share is where programs keep logins.
    const parts = basename(prefix) === ".local" ? ["lib"] : PREFIX_PARTS;
    for (const part of parts) this.show(join(prefix, part));
    // SDKMAN's tools need their `conf`, though not Maven's settings, which may hold passwords.
    const conf = (prefix.includes("/.sdkman/") && tryRead(() => readdirSync(join(prefix, "conf")))) || [];
    for (const name of conf) if (!name.startsWith("settings")) this.show(join(prefix, "conf", name));
    // A Python environment's interpreter is a link out of it.
    if (existsSync(join(prefix, "pyvenv.cfg"))) this.showProgram(join(programs, "python"));
  }

  private holdsHome(folder: string): boolean {
    return folder === "/" || this.homes.some((home) => isWithin(home, folder));
  }
}

/** `reserved` are folders that the sandbox fills itself. Nothing in `source` is shown: the workspace stands for it. */
export function findVisibleTools(caller: CallerEnv, reserved: string[], source?: string): VisibleTools {
  const finder = new ToolFinder(caller.HOME, reserved, source);
  for (const folder of SYSTEM) {
    const real = finder.resolve(folder);
    if (real) finder.mounts.add(real);
  }
  const etc = [...ETC, ...readdirSync("/etc").filter((name) => VERSIONED_ETC.test(name))];
  for (const name of etc) finder.show(join("/etc", name));
  for (const location of Object.values(toolLocations(caller))) finder.show(location);
  for (const [, folder] of userSitePackages(caller)) finder.show(folder);
  for (const entry of searchPath(caller)) {
    // The distribution's own links stay inside what is already shown, and there are hundreds.
    if (!/^(\/usr)?\/s?bin$/.test(entry)) finder.showPathEntry(entry);
  }
  return {
    mounts: [...finder.mounts].filter((path) => !finder.isShown(dirname(path))),
    links: new Map([...finder.links].filter(([path]) => !finder.isShown(path) && !finder.isReserved(path))),
    homeLinks: finder.homeLinks,
    withSecrets: finder.withSecrets,
  };
}
