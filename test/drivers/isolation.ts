// What every driver that isolates must keep out of reach. Every server here is the test's own, in its own namespace.
import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { REAL_KEY } from "../support/world.ts";
import { useWorld, type WorldMaker } from "./contract.ts";

const PUBLIC = "203.0.113.10";
const OTHER_PUBLIC = "203.0.113.11";
const PRIVATE = "10.99.0.10";

export function isolationContract(name: string, makeWorld: WorldMaker) {
  describe(`${name} isolation`, () => {
    const current = useWorld(makeWorld);
    const hits: string[] = [];
    let server: Bun.Server<undefined>;
    let box: string;
    beforeAll(async () => {
      server = Bun.serve({
        hostname: "0.0.0.0",
        port: 0,
        async fetch(request) {
          hits.push(request.url);
          return new Response(request.method === "POST" ? await request.bytes() : "reached");
        },
      });
      box = await current().create("--from", await current().repo());
    });
    afterAll(() => server.stop(true));

    const url = (host: string) => `http://${host}:${server.port}/`;
    /** What the sandbox gets through its proxy, as a plain request and through a tunnel. */
    const fetchFrom = async (from: string, host: string) => {
      const curl = `curl -sm 20 --noproxy '' ${url(host)}`;
      const [plain, tunnelled] = (await current().exec(from, `${curl}; echo '|'; ${curl} -p || echo refused`)).split(
        "|",
      );
      expect(tunnelled.trim()).toBe(plain.trim() === "reached" ? "reached" : "refused");
      return plain.trim();
    };

    test("runs as an unprivileged user with no capabilities", async () => {
      const status = await current().exec(box, "id -u; grep -E '^(CapEff|CapPrm|NoNewPrivs)' /proc/self/status");
      expect(status).toMatch(/^[1-9]\d*\nCapPrm:\t0+\nCapEff:\t0+\nNoNewPrivs:\t1\n$/);
      const writable =
        "for p in /usr /etc /proc/sys/vm/swappiness; do test ! -w $p || echo $p; done; test ! -r /etc/shadow";
      expect(await current().exec(box, writable)).toBe("");
    });

    test("the guest's own Bun settings do not reach commands, as some agents are Bun programs", async () => {
      expect(await current().exec(box, "env")).not.toContain("BUN_JSC");
    });

    test("cannot see the user's home, the source, other sandboxes or the engine's socket", async () => {
      const world = current();
      world.write(".ssh", { id_ed25519: "private" });
      const other = await world.create();
      await world.exec(other, "echo x > neighbour.txt; echo x > /tmp/neighbour.txt; sleep 613 &");
      const paths = [join(world.home, ".ssh"), world.tangleHome, join(world.tangleHome, "engine.sock")];
      const search =
        "find / -path /proc -prune -o -path /usr -prune -o -path /sys -prune -o -name node_modules -prune -o";
      const script = `ls -d ${paths.join(" ")}; ${search} \\( -name neighbour.txt -o -name engine.sock \\) -print
        grep -la 'slee[p].613' /proc/[0-9]*/cmdline; true`;
      expect(await world.exec(box, script)).toBe("");
    });

    test("the real key is in no environment, file or process while a turn is running", async () => {
      const world = current();
      // A stand-in agent, so that the search runs with an agent's own environment; it also calls the gateway.
      const [head, tail] = [REAL_KEY.slice(0, 8), REAL_KEY.slice(8)];
      const claude = `#!/bin/sh
        curl -s "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $ANTHROPIC_API_KEY" -i \\
          -d '{"model":"m","messages":[{"role":"user","content":"hi"}]}' > reply.txt
        echo '${head}'"${tail}" > /dev/shm/pattern
        cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline > /tmp/processes 2> /dev/null
        grep -rlaF -f /dev/shm/pattern /tmp /workspace "$HOME" /etc /run /var/tmp /dev/shm > found.txt 2> /dev/null
        echo '{"type":"result","result":"searched"}'`;
      const from = await world.repo({ "bin/claude": claude });
      world.write("bin", { claude });
      const searching = await world.create("--from", from, "--env", "PATH=/workspace/bin:/usr/bin:/bin");
      await world.ok(["agent", "prompt", searching, "Search", "--harness", "claude-code"]);
      expect(world.model.requests.at(-1)?.headers["x-api-key"]).toBe(REAL_KEY);
      expect(await world.exec(searching, "head -1 reply.txt; cat found.txt")).toBe(
        "HTTP/1.1 200 OK\r\n/dev/shm/pattern\n",
      );
    });

    test("has no network of its own", async () => {
      const before = hits.length;
      const direct = ["127.0.0.1", PUBLIC].map((host) => `curl -sm 5 --noproxy '*' ${url(host)}; echo $?`).join("; ");
      expect(await current().exec(box, direct)).toBe("7\n7\n");
      expect(hits).toHaveLength(before);
    });

    test("reaches public addresses through the gateway, and not loopback or private ones", async () => {
      expect(await fetchFrom(box, PUBLIC)).toBe("reached");
      const before = hits.length;
      for (const host of ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]", PRIVATE]) {
        expect(await fetchFrom(box, host)).toContain("is not a public address");
      }
      expect(hits).toHaveLength(before);
    });

    test("a program that ignores proxies reaches the names that are allowed, and no other", async () => {
      // The user's own proxy, which alone knows the names under .test.
      const tunnels: string[] = [];
      const proxy = createServer((client) =>
        client
          .on("error", () => {})
          .once("data", (head) => {
            const [host, port] = head.toString().split(" ")[1].split(":");
            const isOurs = host.endsWith(".test");
            if (isOurs) tunnels.push(`${host}:${port}`);
            client.write("HTTP/1.1 200 OK\r\n\r\n");
            const far = isOurs ? connect(server.port, "127.0.0.1") : connect(Number(port), host);
            client.pipe(far.on("error", () => {})).pipe(client);
          }),
      ).listen(0);
      const env = { HTTPS_PROXY: `http://127.0.0.1:${proxy.address().port}` };
      const direct = async (from: string, ...hosts: string[]) => {
        const script = hosts.map((host) => `curl -sm 20 --noproxy '*' http://${host}/; echo " $?"`).join("; ");
        return (await current().ok(["exec", from, "--", script], { env })).stdout;
      };
      try {
        expect(await direct(box, "app.example.test", "printer.lan")).toBe("reached 0\n 6\n");
        const listed = await current().create("--allow-host", "db.example.test:5432");
        expect(await direct(listed, "db.example.test:5432", "db.example.test", "app.example.test")).toBe(
          "reached 0\n 7\n 6\n",
        );
        expect(tunnels).toEqual(["app.example.test:80", "db.example.test:5432"]);
      } finally {
        proxy.close();
      }
    });

    test("carries a large upload and download intact", async () => {
      const script = `head -c 20000000 /dev/urandom > /tmp/sent
        curl -sp --data-binary @/tmp/sent ${url(PUBLIC)} | cmp - /tmp/sent && echo same`;
      expect(await current().exec(box, script)).toBe("same\n");
    });

    test("--allow-host narrows it to a list, which may name a private host", async () => {
      const listed = await current().create("--allow-host", `${PRIVATE}:${server.port}`, "--allow-host", `${PUBLIC}:1`);
      expect(await fetchFrom(listed, PRIVATE)).toBe("reached");
      expect(await fetchFrom(listed, PUBLIC)).toContain("--allow-host list");
      expect(await fetchFrom(listed, OTHER_PUBLIC)).toContain("--allow-host list");
    });

    test("--network none leaves nothing, even to set-up", async () => {
      const before = hits.length;
      const setup = `curl -s ${url(PUBLIC)} > fetched; curl -sm 5 --noproxy '*' ${url(PUBLIC)}; true`;
      const closed = await current().create("--network", "none", "--from", await current().repo(), "--setup", setup);
      expect(await current().exec(closed, "cat fetched")).toContain("--network none");
      expect(await fetchFrom(closed, PUBLIC)).toContain("--network none");
      expect(hits).toHaveLength(before);
    });

    test("a process limit holds", async () => {
      const limited = await current().create("--max-processes", "64");
      const run = await current().tangle(["exec", limited, "--", "sh", "-c", "for i in $(seq 100); do sleep 3 & done"]);
      expect(run.stderr).toMatch(/fork/i);
    });

    test("a memory limit holds", async () => {
      const limited = await current().create("--memory", "300");
      const hold = (size: string) =>
        current().tangle(["exec", limited, "--", `dd if=/dev/zero of=/dev/null bs=${size} count=1`]);
      expect((await hold("50M")).exitCode).toBe(0);
      expect((await hold("600M")).exitCode).not.toBe(0);
    });

    test("a processor limit holds, or the user is told that it does not", async () => {
      const { id, warnings } = (await current().ok(["sandbox", "create", "--cpu", "0.2", "--json"])).json;
      const spin = "TIMEFORMAT=%P; { time timeout 2 sh -c 'while :; do :; done'; } 2>&1; true";
      if (warnings.length > 0) expect(warnings).toEqual([expect.stringContaining("--cpu is not enforced")]);
      else expect(Number(await current().exec(id, spin))).toBeLessThan(30);
    });
  });
}
