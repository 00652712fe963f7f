// Recognises credentials, and a secret's text in another file.
// A false alarm keeps a file out of the sandbox, so a doubtful file is let in.
import { constants, readSync } from "node:fs";
import { isMissing, openAt, type TreeEntry } from "../tree/walk.ts";

/** `name`: a file of a kind that is there to hold credentials. `content`: any other file with one in it. */
export type CredentialSign = "name" | "content";

const anyOf = (patterns: RegExp[]): string => patterns.map(({ source }) => source).join("|");
const pathEndingIn = (names: RegExp[]): RegExp => new RegExp(`(^|/)(${anyOf(names)})$`, "i");

const CREDENTIAL_FILE = pathEndingIn([
  /\.env([._ -][^/]+)?|[^/]+\.env|\.dev\.vars/,
  /id_(rsa|dsa|ecdsa|ed25519)(_sk)?/,
  /[^/]+\.(p12|pfx|jks|keystore|ppk|kdbx)/,
  /[^/]+\.(tfstate(\.\d+)?(\.backup)?|tfvars(\.json)?)/,
  /([^/]*\.)?kubeconfig(\.ya?ml)?|\.kube\/config/,
  /\.aws\/credentials|\.git-credentials|\.pgpass|\.htpasswd|\.vault[-_](token|pass(word)?(\.txt)?)/,
  /config\/(master|credentials\/[^/]+)\.key/,
]);
/** These hold plain settings as often as credentials. */
const SETTINGS_FILE = pathEndingIn([
  /\.(npmrc|yarnrc\.yml|pypirc|envrc|my\.cnf|s3cfg|dockercfg)|[._]netrc|\.docker\/config\.json/,
  /\.flaskenv|env[._-](local|dev(elopment)?|prod(uction)?|staging)/,
  /(client_secret|service[-_]?account|application_default_credentials)[^/]*\.json/,
]);
/** A translation may have such a name too, so a value counts only if it has a digit. */
const MAYBE_SETTINGS_FILE = /(^|\/)\.?(secrets?|credentials|auth|env)(\.(json|ya?ml|toml|ini))?$/i;
const KEY_FILE = /\.(pem|key|p8)$/i;
const TEMPLATE = /(^|[/._-])(example|sample|template|tmpl|tpl|dist|defaults|schema)(\.[^/]*)?$/i;
const SOURCE_OR_PROSE = /\.([cm]?[jt]sx?|py|rb|go|rs|md)$/i;

/** A secret's name, and a value that is no variable or placeholder. The separator of .netrc is a space. */
const SECRET_SETTING =
  /(?:(?:token|passw(?:or)?d|secret|(?:api|access|private|secret)[-_]?key|(?:\b|_)auth)["']?[ \t]*[=:]|\bpassword(?= ))[ \t]*["']?([^\s"'$<{%=:[][^\s"',;]{3,})/gi;
const PLACEHOLDER = /example|placeholder|change[-_]?me|your[-_]|xxxx|(.)\1{7}|^(true|false|null)$/i;

const URL_WITH_PASSWORD = /:\/\/[^\s:/@"']*:([^\s/@"'$<{%][^\s/@"']{7,})@([\w.[\]-]+)/g;
const LOCAL_OR_EXAMPLE_HOST = /^(127\.|0\.0\.0\.0|\[|host\.docker\.internal)|\b(localhost|example)\b/i;
/** Firebase's keys look like Google's others, but are made to be published. */
const FIREBASE_SETTINGS = /firebase|mobilesdk_app_id|GOOGLE_APP_ID/i;
const RANDOM_WORD = /\b(?:(?=[a-zA-Z]*\d)(?=[A-Z\d]*[a-z])(?=[a-z\d]*[A-Z])[a-zA-Z\d]{12,}|[a-f\d]{32,})\b/g;

const KEY_HEADER = "-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----";
/** A file that is a key, git-crypt's exported one included. */
const STARTS_AS_KEY = new RegExp(`^(\\s*${KEY_HEADER}|PuTTY-User-Key-File-\\d|\0GITCRYPTKEY)`);
/** Code that only mentions the header has no line of base64 after it. */
const EMBEDDED_KEY = new RegExp(`${KEY_HEADER}(?:\\s|\\\\[rn]|["'+,]|[\\w-]+: .{1,80}\\n){0,80}[A-Za-z0-9+/]{60}`);
const KEY_SETTING = /"private_key":\s*"-----BEGIN|client-key-data: *[A-Za-z0-9+/]{60}/;
const TOKEN_FORMATS: Record<string, RegExp> = {
  age: /AGE-SECRET-KEY-1[A-Z0-9]{58}/,
  anthropic: /sk-ant-[a-z]+\d\d-[\w-]{40,}/,
  aws: /A[KS]IA[A-Z2-7]{16}\b/,
  digitalOcean: /dop_v1_[a-f0-9]{64}/,
  github: /gh[pousr]_[A-Za-z0-9]{36}|github_pat_\w{82}/,
  gitlab: /glpat-[\w-]{20,}/,
  google: /AIza[\w-]{35}(?![\w-])/,
  huggingFace: /hf_[A-Za-z]{34}\b/,
  npm: /npm_[A-Za-z0-9]{36}\b/,
  openai: /sk-[\w-]{20,90}T3BlbkFJ[\w-]{20,}/,
  pypi: /pypi-AgEIcHlwaS5vcmc[\w-]{50,}/,
  sendGrid: /SG\.[\w-]{22}\.[\w-]{43}/,
  slack: /xox[bpe]-\d{10,13}-\d{10,13}-[A-Za-z0-9-]{20,}/,
  stripe: /[sr]k_live_[A-Za-z0-9]{20,}/,
  vault: /hvs\.[\w-]{90,}/,
};
const TOKEN = new RegExp(`\\b(?:${anyOf(Object.values(TOKEN_FORMATS))})`, "g");

/** The values that a text gives to settings such as `password`. */
const secretValuesIn = (text: string): string[] =>
  Array.from(text.matchAll(SECRET_SETTING), ([, value = ""]) => value).filter((value) => !PLACEHOLDER.test(value));

const tokensIn = (text: string): string[] =>
  (text.match(TOKEN) ?? []).filter(
    (token) => !PLACEHOLDER.test(token) && !(token.startsWith("AIza") && FIREBASE_SETTINGS.test(text)),
  );

/** Development defaults, such as `postgres` or `password123`, are left out. */
const urlPasswordsIn = (text: string): string[] =>
  [...text.matchAll(URL_WITH_PASSWORD)]
    .filter(([, , host = ""]) => !LOCAL_OR_EXAMPLE_HOST.test(host))
    .map(([, password = ""]) => password)
    .filter((password) => /\d/.test(password) && !/pass|secret/i.test(password) && !PLACEHOLDER.test(password));

/** The credentials in a file with that sign. In one that is there to hold them, any random word counts. */
export function credentialsIn(text: string, sign: CredentialSign): string[] {
  const certain = [...tokensIn(text), ...urlPasswordsIn(text), ...(text.match(EMBEDDED_KEY) ?? [])];
  return sign === "name" ? [...certain, ...secretValuesIn(text), ...(text.match(RANDOM_WORD) ?? [])] : certain;
}

/** Every such name has one of these. Asking first is ten times quicker over a large project. */
const HINT =
  /env|vars|id_|p12|pfx|jks|key|ppk|kdbx|tfstate|kube|cred|pass|vault|rc(\.yml)?$|cnf|cfg|docker|secret|account|auth|pem|p8/i;

export const hasCredentialName = (path: string): boolean =>
  HINT.test(path) &&
  [CREDENTIAL_FILE, SETTINGS_FILE, MAYBE_SETTINGS_FILE, KEY_FILE].some((pattern) => pattern.test(path));

function holdsKeyOrToken(text: string): boolean {
  if (STARTS_AS_KEY.test(text)) return true;
  if (text.includes("\0")) return false;
  return EMBEDDED_KEY.test(text) || tokensIn(text).length > 0;
}

const head = Buffer.alloc(64 * 1024);

/** Windows' tools write UTF-16, and mark it so. */
function textOf(bytes: Buffer): string {
  const mark = bytes.toString("hex", 0, 2);
  if (mark !== "fffe" && mark !== "feff") return bytes.toString("latin1");
  const units = Buffer.from(bytes.subarray(2, bytes.length - (bytes.length % 2)));
  return (mark === "feff" ? units.swap16() : units).toString("utf16le");
}

export const headOf = (bytes: Buffer): string => textOf(bytes.subarray(0, head.length));

/** As much of a file as `buffer` holds. Empty if it has gone. */
function readStart(root: string, path: string, buffer: Buffer): string {
  try {
    using file = openAt(root, path, constants.O_RDONLY | constants.O_NONBLOCK);
    return textOf(buffer.subarray(0, readSync(file.fd, buffer)));
  } catch (thrown) {
    if (isMissing(thrown)) return "";
    throw thrown;
  }
}

/** The start of a file, which tells what kind it is. */
export const readHead = (root: string, path: string): string => readStart(root, path, head);

const MAX_SEARCHED_BYTES = 32 * 1024 * 1024;

/** A log or a notebook can have a token anywhere. */
function restHoldsKeyOrToken(root: string, { path, stats }: TreeEntry): boolean {
  if (stats.size <= head.length) return false;
  return holdsKeyOrToken(readStart(root, path, Buffer.allocUnsafe(Math.min(stats.size, MAX_SEARCHED_BYTES))));
}

/** A script with a word in place of each token and password. Nothing is left of one that holds a private key. */
export const withoutCredentials = (script: string, sign: CredentialSign): string =>
  EMBEDDED_KEY.test(script) || KEY_SETTING.test(script)
    ? ""
    : credentialsIn(script, sign).reduce((text, value) => text.replaceAll(value, "withheld-by-tangle"), script);

function inspect(root: string, entry: TreeEntry, allNames: readonly string[]): CredentialSign | undefined {
  const names = allNames.filter((name) => !TEMPLATE.test(name) && !SOURCE_OR_PROSE.test(name));
  const isNamed = (pattern: RegExp): boolean => names.some((name) => pattern.test(name));
  if (isNamed(CREDENTIAL_FILE)) return "name";
  const text = readHead(root, entry.path);
  if (isNamed(SETTINGS_FILE) && secretValuesIn(text).length > 0) return "name";
  if (isNamed(MAYBE_SETTINGS_FILE) && secretValuesIn(text).some((value) => /\d/.test(value))) return "name";
  if (isNamed(KEY_FILE) && new RegExp(KEY_HEADER).test(text)) return "name";
  if (names.length > 0 && KEY_SETTING.test(text)) return "name";
  if (names.length > 0 && !text.includes("\0") && urlPasswordsIn(text).length > 0) return "content";
  return holdsKeyOrToken(text) || (!text.includes("\0") && restHoldsKeyOrToken(root, entry)) ? "content" : undefined;
}

/** Hashes of the files that were found harmless, so that an engine reads each state of one only once. */
const harmless = new Set<number | bigint>();
const MAX_REMEMBERED = 500_000;

/** `names` are the file's own path and the other paths that stand for it. */
export function credentialSign(
  root: string,
  { path, stats }: TreeEntry,
  names: readonly string[],
): CredentialSign | undefined {
  const state = Bun.hash([root, ...names, stats.ino, stats.size, stats.mtimeMs, stats.ctimeMs].join("\0"));
  if (stats.size === 0 || harmless.has(state)) return undefined;
  const sign = inspect(root, { path, stats }, names);
  if (harmless.size >= MAX_REMEMBERED) harmless.clear();
  if (!sign) harmless.add(state);
  return sign;
}

/** Shorter lines and values turn up by chance. */
const MIN_CHARS = 8;

const longLinesOf = (text: string): Set<string> =>
  new Set(
    text
      .split("\n")
      .map((line) => line.trim())
      .filter((line) => line.length >= MIN_CHARS),
  );

export const isDistinctive = (value: string): boolean => value.length >= MIN_CHARS && /[^a-z]/.test(value);

/** A test for what a text gives away of the secrets: their passwords and tokens, and that share of their lines. */
export function disclosuresOf(secrets: readonly string[], share: number): (text: string) => string[] {
  const values = secrets.flatMap(secretValuesIn).filter(isDistinctive);
  const linesOfSecrets = secrets.map(longLinesOf);
  return (text) => {
    const lines = longLinesOf(text);
    const copied = linesOfSecrets.flatMap((secret) => {
      const shared = secret.intersection(lines);
      return shared.size >= secret.size * share ? [...shared] : [];
    });
    return [...copied, ...values.filter((value) => text.includes(value))];
  };
}
