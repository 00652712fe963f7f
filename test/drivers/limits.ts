// What every driver does with a sandbox that passes a limit. Each runaway here ends by itself, well within the machine.
import { beforeAll, describe, expect, test } from "bun:test";
import { useWorld, type WorldMaker } from "./contract.ts";

/** Holds this many MB for half a minute. */
export const hold = (megabytes: number) => `dd if=/dev/zero bs=${megabytes}M count=1 2> /dev/null | sleep 30`;

const TEMP = '$(dirname "$(mktemp -u)")';

export function limitsContract(name: string, makeWorld: WorldMaker, memoryFolders = ["/dev/shm"]) {
  describe(`${name} limits`, () => {
    const current = useWorld(makeWorld);
    const failureOf = async (box: string, script: string) =>
      (await current().tangle(["exec", box, "--json", "--", script])).json.error;

    test("a sandbox has default limits, and shows them", async () => {
      const { resources } = (await current().ok(["sandbox", "get", await current().create(), "--json"])).json;
      expect(resources.memoryMB).toBeGreaterThan(500);
      expect(resources.diskGB).toBeGreaterThanOrEqual(0.25);
    });

    test("memory is the sum over its processes, and the limit can be raised", async () => {
      const box = await current().create("--memory", "200");
      await current().exec(box, "touch kept; dd if=/dev/zero of=/dev/null bs=80M count=1");
      const error = await failureOf(box, `for i in 1 2 3 4; do ${hold(80)} & done; wait`);
      expect(error).toMatchObject({ code: "MEMORY_LIMIT", what: expect.stringContaining("200 MB (--memory)") });
      expect(error.fix.command).toBe(`tangle sandbox resume ${box} --memory 400`);
      await current().ok(error.fix.command.split(" ").slice(1));
      expect(await current().exec(box, "dd if=/dev/zero of=/dev/null bs=250M count=1; ls")).toBe("kept\n");
    });

    for (const folder of memoryFolders) {
      test(`${folder} counts as memory, and is empty afterwards`, async () => {
        const box = await current().create("--memory", "200");
        const error = await failureOf(box, `head -c 400M /dev/zero > ${folder}/big; sleep 30`);
        expect(error.code).toBe("MEMORY_LIMIT");
        expect(await current().exec(box, `ls ${folder}`)).not.toContain("big");
      });
    }

    describe("disk counts", () => {
      const places = ["", "~/", `${TEMP}/`, ...memoryFolders.map((folder) => `${folder}/`)];
      const write = (path: string) => `head -c 12M /dev/zero > ${path}`;
      let box: string;
      beforeAll(async () => {
        box = await current().create("--disk", "0.01", "--from", await current().repo({ large: "x".repeat(15e6) }));
      });

      test("neither the source, a second link nor a file's holes", async () => {
        await current().exec(box, "head -c 6M /dev/zero > small; ln small same; truncate -s 1G sparse");
        expect(await current().exec(box, "rm small same sparse; ls")).toBe("large\n");
      });

      // Other tests delete files on the same disk, which can hide a rise until the next routine count.
      test.each([
        ...["", "~/", `${TEMP}/`].map((at) => `${write(`${at}big`)}; sleep 100`),
        ...memoryFolders.map((folder) => write(`${folder}/big`)),
        "mkdir big; cd big; seq 4000 | xargs touch; sleep 100",
        `exec 3> big; rm big; ${write("/dev/fd/3")}; sleep 100`,
      ])("%s", async (script) => {
        expect(await failureOf(box, script)).toMatchObject({
          code: "DISK_LIMIT",
          what: expect.stringContaining("0.01 GB"),
        });
        await current().exec(box, `rm -rf ${places.map((at) => `${at}big`).join(" ")}`);
      });
    });
  });
}
