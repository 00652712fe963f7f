// Secrets stay out of a snapshot, and plain text out of a branch. With the real git-crypt and Git LFS.
import { describe, expect, test } from "bun:test";
import { generateKeyPairSync } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { cloneSource } from "../../src/workspace/snapshot/clone.ts";
import { sourceWarnings } from "../../src/workspace/snapshot/source-warnings.ts";
import { commit, contents, failure, git, has, lines, read, useFolders, write } from "./fixtures.ts";

const { folder, repo, sandbox, caller } = useFolders();

const SECRET = "hunter-71c4e9";
const PLAIN = `HOST=db.internal\nPASSWORD=${SECRET}\n`;
const ROT13 = "tr a-zA-Z n-za-mN-ZA-M";
const { privateKey, publicKey } = generateKeyPairSync("ec", {
  namedCurve: "P-256",
  privateKeyEncoding: { type: "pkcs8", format: "pem" },
  publicKeyEncoding: { type: "spki", format: "pem" },
});
/** Put together here, so that no scanner takes this file for a leak. */
const token = (prefix: string, length: number) => prefix + "aB3dE5gH7jK9mN2pQ4sT6vW8".repeat(5).slice(0, length);

const allObjects = (gitDir) => git(gitDir, "cat-file", "--batch-all-objects", "--batch");
const decrypted = (root, revision) => git(root, "cat-file", "--filters", revision);

async function expectNoSecret({ dir, snapshot }, text = SECRET) {
  expect(JSON.stringify(await contents(dir, { withGit: true }))).not.toContain(text);
  expect(allObjects(dir) + allObjects(snapshot.store)).not.toContain(text);
}

function withFilter(root, name, clean, smudge = clean) {
  git(root, "config", `filter.${name}.clean`, clean);
  git(root, "config", `filter.${name}.smudge`, smudge);
  return root;
}

function cryptRepo(files = {}) {
  const root = repo({ "a.txt": "one\n" });
  git(root, "crypt", "init");
  commit(root, { ".gitattributes": "*.conf filter=git-crypt\n", "prod.conf": PLAIN, ...files });
  return root;
}

describe("files that a filter decrypts", () => {
  test("look as in a locked clone, whatever state they are in, and are no part of the changes", async () => {
    const source = cryptRepo({ "edited.conf": PLAIN, "staged.conf": PLAIN });
    git(source, "crypt", "init", "--key-name", "team");
    commit(source, { "deep/.gitattributes": "run filter=git-crypt-team\n", "deep/run": { run: PLAIN } });
    write(source, { "edited.conf": `${PLAIN}A=1\n`, "staged.conf": `${PLAIN}B=1\n`, "added.conf": PLAIN });
    git(source, "add", "staged.conf", "added.conf");
    write(source, { "new.conf": PLAIN, "prod.conf~": PLAIN });
    git(source, "crypt", "export-key", "exported");
    const locked = folder();
    git(locked, "clone", "-q", source, ".");

    const box = await sandbox(source);
    expect(await contents(box.dir)).toEqual(await contents(locked));
    await expectNoSecret(box);
    await expectNoSecret(box, "GITCRYPTKEY");
    expect(box.snapshot.base).toBe(git(source, "rev-parse", "HEAD"));
    expect(box.snapshot.withheld).toHaveLength(8);
    const made = commit(box.dir, { "a.txt": "two\n" });
    expect(await box.paths()).toEqual(["a.txt"]);
    await box.branch("work");
    expect(git(source, "rev-parse", "work^{tree}")).toBe(git(box.dir, "rev-parse", `${made}^{tree}`));
    expect((await sandbox(locked)).snapshot.withheld).toEqual([]);
  });

  test.each([".git/info/attributes", "global"])("are found for an unknown filter that is set in %s", async (place) => {
    const source = withFilter(repo({}), "mine", ROT13);
    const attributes = place === "global" ? join(folder(), "attributes") : join(source, place);
    write("/", { [attributes]: "db filter=mine\n" });
    const HOME = folder({ ".gitconfig": place === "global" ? `[core]\nattributesFile = ${attributes}\n` : "" });
    write(source, { db: PLAIN });
    git(source, "-c", `core.attributesFile=${attributes}`, "add", "db");
    git(source, "commit", "-qm", "Add");
    const box = await sandbox(source, { caller: { HOME } });
    expect(read(box.dir, "db")).toStartWith("UBFG=");
    await expectNoSecret(box);
  });

  test("are found in submodules, nested repositories, linked worktrees, subfolders and plain copies", async () => {
    const files = { ".gitattributes": "db filter=mine\n", "app/db": PLAIN, "app/b": "b" };
    const inner = withFilter(repo({}), "mine", ROT13);
    commit(inner, files);
    const outer = repo({ a: "a" });
    git(outer, "submodule", "add", "-q", inner, "module");
    commit(outer, {});
    write(withFilter(join(outer, "module"), "mine", ROT13), files);
    fs.cpSync(inner, join(outer, "nested"), { recursive: true });
    const linked = join(folder(), "linked");
    git(inner, "worktree", "add", "-q", linked);
    const cases = {
      [outer]: ["module/app/db", "nested/app/db"],
      [linked]: ["app/db"],
      [join(inner, "app")]: ["app/db"],
    };
    for (const [source, paths] of Object.entries(cases)) {
      const box = await sandbox(source);
      expect(box.snapshot.withheld).toEqual(paths);
      for (const path of paths) expect(read(box.dir, path)).toStartWith("UBFG=");
      await expectNoSecret(box);
      expect(await box.paths()).toEqual([]);
    }
    await expectNoSecret(await sandbox(folder({ ".gitattributes": "db filter=git-crypt\n", db: PLAIN })));
  });

  test.each([
    ["moved with git", (root) => git(root, "mv", "prod.conf", "private"), "private"],
    ["moved and edited", (root) => write(root, { "prod.conf": null, private: `${PLAIN}A=1\n` }), "private"],
    ["copied", (root) => write(root, { private: PLAIN }), "private"],
    ["stripped of their attributes", (root) => write(root, { ".gitattributes": "" }), "prod.conf"],
  ])("stay out once the user has them %s", async (_, change, path) => {
    const source = write(cryptRepo(), { "notes.txt": "HOST=db.internal\n" });
    change(source);
    const box = await sandbox(source);
    expect(box.snapshot.withheld).toContain(path);
    expect(has(box.dir, "notes.txt")).toBe(true);
    await expectNoSecret(box);
  });

  test("a repository's folder stays behind under any name", async () => {
    const source = folder({ a: "a" });
    git(source, "init", "-q", "--separate-git-dir", join(source, "meta"));
    git(source, "config", "transcrypt.password", SECRET);
    await expectNoSecret(await sandbox(source));
  });

  test("filters that hide nothing, or are not set up, leave files as they are", async () => {
    const source = withFilter(repo({}), "nbstripout", "sed /output/d", "cat");
    commit(source, { ".gitattributes": "*.ipynb filter=nbstripout\n*.c filter=indent\n", "n.ipynb": "a\noutput\n" });
    const box = await sandbox(write(source, { "new.c": "int a;" }));
    expect(await contents(box.dir)).toEqual(await contents(source));
  });

  test("an apply never puts ciphertext over the plain text, and a moved one is not encrypted twice", async () => {
    const source = cryptRepo();
    const box = await sandbox(source);
    git(box.dir, "mv", "prod.conf", "moved.conf");
    expect((await failure(box.apply())).code).toBe("APPLY_CONFLICT");
    expect((await box.branch("moved")).notes.join()).toContain("could not read");
    expect(decrypted(source, "moved:moved.conf")).toBe(PLAIN.trim());
    write(box.dir, { "prod.conf": "PASSWORD=guess\n" });
    expect((await failure(box.apply())).code).toBe("APPLY_CONFLICT");
    expect(read(source, "prod.conf")).toBe(PLAIN);
  });

  test("a clone is not decrypted by the user's global filters, but gets their harmless ones", async () => {
    const source = withFilter(repo({}), "mine", ROT13);
    const id = commit(source, {
      ".gitattributes": "db filter=mine\nbig filter=nbstripout\n",
      db: PLAIN,
      big: "pointer",
    });
    const config = `[filter "mine"]\nsmudge = ${ROT13}\nrequired\n[filter "nbstripout"]\nsmudge = echo content\n`;
    for (const ref of [undefined, id]) {
      const into = folder();
      await cloneSource({
        url: source,
        ref,
        into,
        accessTo: async (url) => ({ url, caller: { ...caller, HOME: folder({ ".gitconfig": config }) } }),
      });
      expect([read(into, "db").slice(0, 5), read(into, "big")]).toEqual(["UBFG=", "content\n"]);
    }
  });
});

describe("credentials that no commit holds", () => {
  const CREDENTIALS = {
    ".env": PLAIN,
    ".env~": PLAIN,
    "api/.env.local": PLAIN,
    "production.env": PLAIN,
    id_rsa: SECRET,
    "tls/server.pem": `-----BEGIN CERTIFICATE-----\nabc\n-----END CERTIFICATE-----\n${privateKey}`,
    deploy: privateKey,
    ".npmrc": `//registry.example.com/:_authToken=${SECRET}\n`,
    ".pypirc": `[pypi]\npassword = ${SECRET}\n`,
    ".netrc": `machine db login ada password ${SECRET}\n`,
    ".envrc": `export API_KEY=${SECRET}\n`,
    "project-1f2e.json": JSON.stringify({ type: "service_account", private_key: privateKey }),
    ".aws/credentials": SECRET,
    ".docker/config.json": JSON.stringify({ auths: { db: { auth: SECRET } } }),
    kubeconfig: SECRET,
    "config/secrets.yml": `db_password: ${SECRET}\n`,
    "infra/terraform.tfstate": SECRET,
    "infra/prod.tfvars": SECRET,
    "client.p12": SECRET,
    ".env copy": PLAIN,
    "env.local": PLAIN,
    ".flaskenv": PLAIN,
    "conf/database.yml": `url: postgres://admin:${SECRET}@db.internal/prod\n`,
    "maps.txt": token("AIza", 35),
    "windows.txt": Buffer.from(`\ufeff${token("ghp_", 36)}`, "utf16le"),
    "debug.txt": `${"a line of a log\n".repeat(20_000)}token ${token("ghp_", 36)}\n`,
    "notes.md": `Use ${token("ghp_", 36)}\n`,
    "src/client.ts": `const key = "${token("sk-ant-api03-", 95)}";\n`,
    "src/sign.py": `KEY = ${JSON.stringify(privateKey)}\n`,
    "ci/.env.example": `TOKEN=${token("glpat-", 20)}\n`,
  };
  const ORDINARY = {
    ".env.example": "TOKEN=\n",
    ".env.local.sample": "PASSWORD=secret\n",
    "example.tfvars": "region = 1\n",
    "empty/.env": "",
    "src/.env.d.ts": "export {};\n",
    "src/env.ts": 'const password = "correct-horse";\n',
    "src/pem.ts": 'const HEADER = "-----BEGIN PRIVATE KEY-----";\nconst FOOTER = "-----END PRIVATE KEY-----";\n',
    "docs/keys.md": `AKIAIOSFODNN7EXAMPLE ghp_${"x".repeat(36)} sk-ant-api03-...\n`,
    "web/.flaskenv": "FLASK_APP=app\n",
    "web/database.yml": "a: postgres://app:h4rd2gue55@localhost/app\nb: postgres://app:password123@db/app\n",
    "web/firebase.js": `const firebaseConfig = { apiKey: "${token("AIza", 35)}" };\n`,
    "src/url.test.ts": 'parse("postgres://app:h4rd2gue55@db.internal/app");\n',
    "id_rsa.pub": "ssh-rsa AAAA",
    "tls/public.pem": publicKey,
    "web/.npmrc": "always-auth=true\n//registry.example.com/:_authToken=$NPM_TOKEN\n",
    "web/.envrc": "use nix\n",
    "locales/auth.json": JSON.stringify({ password: "Password", token: "Your token" }),
    "k8s/secret.yaml": "kind: Secret\nstringData:\n  password: <set me>\n",
  };

  test.each(["untracked", "staged", "in no repository"])("stay out when %s, and all else comes", async (state) => {
    const source = write(state === "in no repository" ? folder() : repo({}), { ...CREDENTIALS, ...ORDINARY });
    if (state === "staged") git(source, "add", "-A");
    const box = await sandbox(source);
    expect(await contents(box.dir)).toEqual(ORDINARY);
    expect(box.snapshot.withheld).toEqual(Object.keys(CREDENTIALS).sort());
    await expectNoSecret(box);
  });

  test("a committed one comes, as history has it anyway", async () => {
    const box = await sandbox(repo({ ".env": "A=1", "test/key.pem": privateKey }));
    expect([read(box.dir, ".env"), box.snapshot.withheld]).toEqual(["A=1", []]);
  });

  test("one that is added to a committed file stays out, and a harmless edit comes", async () => {
    const before = {
      ".env": "KEY=\n",
      "api/.env": "KEY=\n",
      "config.js": "key = ''\n",
      "web/.env": "TOKEN=dev-1234\n",
    };
    const source = repo(before);
    git(source, "update-index", "--skip-worktree", ".env");
    git(source, "update-index", "--assume-unchanged", "config.js");
    const [key, harmless] = [token("ghp_", 36), { "web/.env": "TOKEN=dev-1234\nPORT=1\n" }];
    write(source, { ".env": `KEY=${key}\n`, "api/.env": PLAIN, "config.js": `key = '${key}'\n`, ...harmless });
    const box = await sandbox(source);
    expect(await contents(box.dir)).toEqual({ ...before, ...harmless });
    write(box.dir, { ".env": "KEY=\nPORT=1\n" });
    await box.branch("work");
    expect(git(source, "show", "work:.env")).toBe("KEY=\nPORT=1");
    const asked = await sandbox(source, { include: ["./.env"] });
    write(asked.dir, { ".env": `KEY=${key}\nPORT=1\n` });
    expect((await failure(asked.branch("asked"))).code).toBe("UNSAFE_CHANGE");
  });

  test("a link gives its name to its target, and a hard link is the same file", async () => {
    const source = write(repo({}), { ".env": { link: "settings/local" }, "settings/local": PLAIN });
    fs.linkSync(join(source, "settings/local"), join(source, "twin"));
    await expectNoSecret(await sandbox(source));
    expect(read((await sandbox(source, { include: [".env"] })).dir, ".env")).toBe(PLAIN);
  });

  test("a file is read again once it changes", async () => {
    const source = write(repo({}), { notes: "nothing yet" });
    expect((await sandbox(source)).snapshot.withheld).toEqual([]);
    expect((await sandbox(write(source, { notes: privateKey }))).snapshot.withheld).toEqual(["notes"]);
  });

  test("a name, a folder or a pattern brings them, and a catch-all does not", async () => {
    const files = { ".env": PLAIN, "keys/id_rsa": SECRET, "out/.env": PLAIN, "out/app.js": "1" };
    const source = write(repo({ ".gitignore": "out\n" }), files);
    const brought = async (glob) => Object.keys(await contents((await sandbox(source, { include: [glob] })).dir));
    expect(await brought("./.env")).toEqual([".env", ".gitignore"]);
    expect(await brought("keys")).toEqual([".gitignore", "keys/id_rsa"]);
    expect(await brought(".env*")).toEqual([".env", ".gitignore", "out/.env"]);
    for (const glob of [".", "*", "**/*"]) expect(await brought(glob)).toEqual([".gitignore", "out/app.js"]);
  });

  test("an included one is in no commit, while included source with a token is ordinary", async () => {
    const source = write(repo({}), { ".env": PLAIN, "notes.md": CREDENTIALS["notes.md"] });
    const box = await sandbox(source, { include: [".env", "notes.md"] });
    expect(await sourceWarnings(box.snapshot)).toEqual([]);
    expect(allObjects(box.snapshot.store)).not.toContain(SECRET);
    write(box.dir, { ".env": "A=1", "notes.md": "Use the variable\n" });
    expect(await box.paths()).toEqual(["notes.md"]);
  });

  test("the agent's own .env neither replaces the user's nor holds up the rest", async () => {
    const source = write(repo({ a: "1" }), { ".env": PLAIN });
    const box = await sandbox(source);
    write(box.dir, { ".env": "PASSWORD=dummy\n", a: "2" });
    await box.apply();
    expect([read(source, ".env"), read(source, "a")]).toEqual([PLAIN, "2"]);
  });
});

describe("a branch", () => {
  const include = ["prod.conf"];

  test("has every commit encrypted, new files too, and the working tree gets the plain edit", async () => {
    const source = cryptRepo();
    write(source, { "prod.conf": `${PLAIN}MINE=1\n` });
    const box = await sandbox(source, { include });
    commit(box.dir, { "prod.conf": `${PLAIN}MINE=1\nPORT=1\n`, "brief.conf": "gone-again" }, "One");
    commit(box.dir, { "brief.conf": null, "new.conf": "brand-new" }, "Two");
    expect((await box.branch("work")).commits).toBe(3);
    expect(allObjects(source)).not.toMatch(new RegExp(`${SECRET}|gone-again|brand-new`));
    expect(decrypted(source, "work:prod.conf")).toEndWith("MINE=1\nPORT=1");
    expect(decrypted(source, "work~:brief.conf")).toBe("gone-again");
    await box.apply();
    expect(read(source, "prod.conf")).toEndWith("PORT=1\n");
  });

  test("is encrypted whatever the agent or the present checkout says of attributes", async () => {
    const source = cryptRepo();
    const box = await sandbox(source, { include });
    write(box.dir, {
      ".gitattributes": "*.vault filter=git-crypt\n",
      "prod.conf": `${PLAIN}A=1\n`,
      "x.vault": "brand-new",
    });
    expect((await box.branch("work")).commits).toBe(1);
    git(source, "checkout", "-q", "--detach", "HEAD~");
    await box.branch("again");
    expect(git(source, "rev-parse", "again^{tree}")).toBe(git(source, "rev-parse", "work^{tree}"));
    expect(allObjects(source)).not.toMatch(new RegExp(`${SECRET}|brand-new`));
  });

  const BINARY = Uint8Array.of(0, 1, 2, 3);
  test.each([
    ["renamed", [{ "prod.conf": null, "prod.txt": PLAIN }], "prod.txt"],
    ["copied and edited", [{ copy: `# Settings\n${PLAIN}PORT=1\n` }], "copy"],
    ["copied in a commit that a later one undoes", [{ copy: PLAIN }, { copy: null, b: "b" }], "copy"],
    ["given a filter that only formats", [{ ".gitattributes": "copy filter=tidy\n", copy: PLAIN }], "copy"],
    ["quoted in code", [{ "db.js": `connect("${SECRET}");\n` }], "db.js"],
    ["binary and copied", [{ copy: BINARY }], "copy"],
    ["a link's target", [{ link: { link: SECRET } }], "link"],
  ])("is refused when a decrypted file is %s", async (_, commits, path) => {
    const source = withFilter(cryptRepo({ "binary.conf": BINARY }), "tidy", "cat; echo");
    const box = await sandbox(source, { include: ["*.conf"] });
    for (const files of commits) commit(box.dir, files);
    const before = allObjects(source);
    const error = await failure(box.branch("work"));
    expect([error.code, error.advice.details.files]).toEqual(["UNSAFE_CHANGE", [path]]);
    expect(allObjects(source)).toBe(before);
  });

  test("is refused for a copy of an included credential, but not for its template", async () => {
    const env = `NODE_ENV=development\nLOG_LEVEL=debug\nT=${token("", 12)}\n`;
    const source = write(repo({ ".gitignore": ".env\n" }), { ".env": env });
    const box = await sandbox(source, { include: [".env"] });
    write(box.dir, { ".env.example": "NODE_ENV=development\nLOG_LEVEL=debug\nT=\n" });
    await box.branch("fine");
    write(box.dir, { ".gitignore": "", ".env": null, "api/.env": env, "cfg.txt": token("", 12) });
    expect((await failure(box.branch("work"))).advice.details.files).toEqual(["api/.env", "cfg.txt"]);
  });

  test("is refused for the user's own copy of a decrypted file, when included", async () => {
    const box = await sandbox(write(cryptRepo(), { copy: PLAIN }), { include: ["copy"] });
    write(box.dir, { copy: `${PLAIN}PORT=1\n` });
    expect((await failure(box.branch("work"))).advice.details.files).toEqual(["copy"]);
  });

  test("is refused for a secret in a message, but not for a template or for what a file already said", async () => {
    const source = cryptRepo({ "hosts.txt": lines({ 0: "HOST=db.internal" }) });
    const box = await sandbox(source, { include });
    commit(box.dir, { "hosts.txt": lines({ 0: "HOST=db.internal", 9: "x" }), template: "HOST=\nPASSWORD=\n" });
    await box.branch("fine");
    commit(box.dir, { b: "b" }, `Log in with ${SECRET}`);
    expect((await failure(box.branch("work"))).message).toContain("the message of commit");
  });

  test.each([
    ["fails, though not required", (root) => withFilter(root, "mine", "echo no key >&2; false"), "no key"],
    ["is not installed", (root) => withFilter(root, "mine", "no-such-filter"), "no-such-filter"],
    ["is required and has no command", (root) => git(root, "config", "filter.mine.required", "true"), "mine"],
    ["is locked", (root) => commit(root, { ".gitattributes": "db filter=git-crypt\n" }), "locked"],
  ])("is not made when the filter %s", async (_, breakFilter, why) => {
    const source = repo({ ".gitattributes": "db filter=mine\n" });
    const box = await sandbox(source);
    write(box.dir, { db: PLAIN });
    breakFilter(source);
    expect((await failure(box.branch("work"))).advice.cause).toContain(why);
    expect(git(source, "branch", "--list", "work")).toBe("");
    expect(allObjects(source)).not.toContain(SECRET);
  });

  test("runs the user's own filter script, never the agent's edit of it or its config", async () => {
    const source = withFilter(repo({ "hide.sh": ROT13, "app/a": "a" }), "mine", "sh hide.sh");
    commit(source, { ".gitattributes": "db filter=mine\n" });
    const [box, sub] = [await sandbox(source), await sandbox(join(source, "app"))];
    withFilter(write(box.dir, { "hide.sh": "touch ran; cat", db: PLAIN }), "mine", "touch ran; cat");
    write(sub.dir, { "app/db": PLAIN });
    await box.branch("work");
    await sub.branch("sub");
    for (const file of ["work:db", "sub:app/db"]) expect(git(source, "show", file)).toStartWith("UBFG=");
    expect(has(source, "ran")).toBe(false);
  });

  test("has a pointer for a Git LFS file, which travels as its content", async () => {
    const source = repo({});
    git(source, "lfs", "install", "--local", "--skip-repo");
    commit(source, { ".gitattributes": "*.bin filter=lfs -text\n", "a.bin": "first" });
    const box = await sandbox(source);
    expect(read(box.dir, "a.bin")).toBe("first");
    commit(box.dir, { "a.bin": "second", "b.bin": "third" });
    expect(await box.branch("work")).toMatchObject({ commits: 1, notes: [] });
    expect(git(source, "show", "work:b.bin")).toStartWith("version https://git-lfs");
    git(source, "checkout", "-q", "work");
    expect([read(source, "a.bin"), read(source, "b.bin")]).toEqual(["second", "third"]);
  });
});
