// A company's registry: on a private address, under its own authority, and closed without a token.
// It serves the packages `one` and `two` to each package manager, in that manager's own protocol.
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { writeFiles } from "../support/world.ts";

export const TOKEN = "dummy-registry-token-81c4";
const HOST = "10.99.0.50";
const VALUES = { one: 1, two: 2 };
const DEBIAN_MAVEN = "/usr/share/maven-repo";

const digest = (algorithm, bytes, encoding = "hex") => new Bun.CryptoHasher(algorithm).update(bytes).digest(encoding);

export function startRegistry() {
  const folder = mkdtempSync(join(tmpdir(), "tangle-registry-"));
  function sh(script: string, cwd = folder) {
    const { exitCode, stderr } = Bun.spawnSync(["sh", "-ec", script], { cwd });
    if (exitCode !== 0) throw new Error(stderr.toString());
  }
  function pack(files: Record<string, string>, command: string) {
    const at = mkdtempSync(join(folder, "package-"));
    mkdirSync(join(at, "in"));
    writeFiles(join(at, "in"), files);
    sh(command, join(at, "in"));
    return readFileSync(join(at, "out"));
  }
  const tar = (files) => pack(files, "tar -czf ../out *");
  const zip = (files) =>
    pack(
      files,
      'python3 -c \'import sys, zipfile\nwith zipfile.ZipFile("../out", "w") as z: [z.write(f) for f in sys.argv[1:]]\' $(find * -type f)',
    );

  const key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
  sh(`openssl req -x509 ${key} -subj /CN=Company -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign
    openssl req -x509 ${key} -subj /CN=registry -keyout tls.key -out tls.pem -CA ca.pem -CAkey ca.key \
      -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:${HOST}`);

  const requests: { method: string; path: string; isAuthorized: boolean }[] = [];
  function answer(request: Request) {
    const path = decodeURIComponent(new URL(request.url).pathname);
    const given = request.headers.get("authorization") ?? "";
    const isAuthorized = [`Bearer ${TOKEN}`, TOKEN, `Basic ${btoa(`user:${TOKEN}`)}`].includes(given);
    requests.push({ method: request.method, path, isAuthorized });
    if (!isAuthorized)
      return new Response("{}", { status: 401, headers: { "www-authenticate": 'Basic realm="company"' } });
    const headers = {
      "set-cookie": `session=${TOKEN}`,
      "content-type": path.includes("/simple/") ? "text/html" : "application/json",
    };
    const body = contentAt(path);
    return body === undefined ? new Response("{}", { status: 404 }) : new Response(body, { headers });
  }
  const tls = { cert: readFileSync(join(folder, "tls.pem")), key: readFileSync(join(folder, "tls.key")) };
  const server = Bun.serve({ hostname: HOST, port: 0, tls, fetch: answer });
  const url = server.url.origin;

  const makers: Record<string, () => string | Uint8Array> = {
    "/cargo/config.json": () => JSON.stringify({ dl: `${url}/cargo/files` }),
  };
  const made = new Map<string, string | Uint8Array>();
  function contentAt(path: string) {
    const inDebian = path.replace(/^\/maven/, DEBIAN_MAVEN);
    if (!makers[path]) return inDebian !== path && existsSync(inDebian) ? readFileSync(inDebian) : undefined;
    if (!made.has(path)) made.set(path, makers[path]());
    return made.get(path);
  }
  for (const [name, value] of Object.entries(VALUES)) {
    const manifest = { name, version: "1.0.0" };
    const [tarball, wheel] = [`/npm/${name}/-/${name}-1.0.0.tgz`, `/pypi/packages/${name}-1.0.0-py3-none-any.whl`];
    const [crate, module, jar] = [
      `/cargo/files/${name}/1.0.0/download`,
      `/go/example.test/${name}/@v`,
      `/maven/company/${name}/1/${name}-1`,
    ];
    const goMod = `module example.test/${name}\n`;
    const info = `${name}-1.0.0.dist-info`;
    const Name = name[0].toUpperCase() + name.slice(1);
    Object.assign(makers, {
      [tarball]: () =>
        tar({ "package/package.json": JSON.stringify(manifest), "package/index.js": `module.exports = ${value};\n` }),
      [`/npm/${name}`]() {
        const bytes = contentAt(tarball);
        const dist = {
          tarball: url + tarball,
          shasum: digest("sha1", bytes),
          integrity: `sha512-${digest("sha512", bytes, "base64")}`,
        };
        const time = { "1.0.0": "2020-01-01T00:00:00.000Z" };
        return JSON.stringify({
          name,
          time,
          "dist-tags": { latest: "1.0.0" },
          versions: { "1.0.0": { ...manifest, dist } },
        });
      },
      [wheel]: () =>
        zip({
          [`${name}.py`]: `value = ${value}\n`,
          [`${info}/METADATA`]: `Metadata-Version: 2.1\nName: ${name}\nVersion: 1.0.0\n`,
          [`${info}/WHEEL`]: "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
          [`${info}/RECORD`]: [`${name}.py`, ...["METADATA", "WHEEL", "RECORD"].map((file) => `${info}/${file}`)]
            .map((path) => `${path},,\n`)
            .join(""),
        }),
      [`/pypi/simple/${name}/`]: () =>
        `<a href="${url}${wheel}#sha256=${digest("sha256", contentAt(wheel))}">${wheel.split("/").at(-1)}</a>`,
      [crate]: () =>
        tar({
          [`${name}-1.0.0/Cargo.toml`]: `[package]\nname = "${name}"\nversion = "1.0.0"\n`,
          [`${name}-1.0.0/src/lib.rs`]: `pub const VALUE: i32 = ${value};\n`,
        }),
      [`/cargo/3/${name[0]}/${name}`]: () =>
        JSON.stringify({ name, vers: "1.0.0", deps: [], features: {}, cksum: digest("sha256", contentAt(crate)) }),
      [`${module}/list`]: () => "v1.0.0\n",
      [`${module}/v1.0.0.info`]: () => '{"Version": "v1.0.0"}',
      [`${module}/v1.0.0.mod`]: () => goMod,
      [`${module}/v1.0.0.zip`]: () =>
        zip({
          [`example.test/${name}@v1.0.0/go.mod`]: goMod,
          [`example.test/${name}@v1.0.0/${name}.go`]: `package ${name}\n\nconst Value = ${value}\n`,
        }),
      [`${jar}.pom`]: () =>
        `<project><modelVersion>4.0.0</modelVersion><groupId>company</groupId><artifactId>${name}</artifactId><version>1</version></project>`,
      [`${jar}.jar`]: () =>
        pack(
          { [`${Name}.java`]: `public class ${Name} { public static int value = ${value}; }` },
          "javac *.java; python3 -m zipfile -c ../out *.class",
        ),
      [`/npm/files/${name}.tar.gz`]: () => tar({ [`${name}/${name}.h`]: `#define ${name.toUpperCase()} ${value}\n` }),
    });
  }

  return {
    url,
    requests,
    authority: readFileSync(join(folder, "ca.pem"), "utf8"),
    async [Symbol.asyncDispose]() {
      await server.stop(true);
      rmSync(folder, { recursive: true });
    },
  };
}

/** A user's home folder, set up for that registry as each tool's manual says. */
export function homeFor({ url, authority }: ReturnType<typeof startRegistry>) {
  const place = url.replace("https:", "");
  const withLogin = url.replace("//", `//user:${TOKEN}@`);
  return {
    "company.pem": authority,
    ".npmrc": `registry=${url}/npm/\n${place}/npm/:_authToken=\${COMPANY_TOKEN}\nalways-auth=true\n`,
    ".yarnrc.yml": `npmRegistryServer: ${url}/npm\nnpmAlwaysAuth: true\nnpmAuthToken: "\${COMPANY_TOKEN}"\n`,
    ".config/pip/pip.conf": `[global]\nindex-url = ${withLogin}/pypi/simple\n`,
    ".config/uv/uv.toml": `[[index]]\nurl = "${withLogin}/pypi/simple"\ndefault = true\n`,
    ".netrc": `machine ${HOST}\n  login user\n  password ${TOKEN}\n`,
    ".cargo/config.toml": `[registries.company]\nindex = "sparse+${url}/cargo/"\n`,
    ".cargo/credentials.toml": `[registries.company]\ntoken = "${TOKEN}"\n`,
    ".config/go/env": `GOPROXY=${url}/go\nGONOSUMDB=example.test\n`,
    ".m2/settings.xml": `<settings><mirrors><mirror><id>company</id><mirrorOf>*</mirrorOf><url>${url}/maven</url></mirror></mirrors>
<servers><server><id>company</id><username>user</username><password>\${env.COMPANY_TOKEN}</password></server></servers></settings>`,
  };
}

export const variablesFor = (home: string) => ({
  COMPANY_TOKEN: TOKEN,
  PIP_CONFIG_FILE: `${home}/.config/pip/pip.conf`,
  ...Object.fromEntries(
    ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"].map((name) => [name, `${home}/company.pem`]),
  ),
});
