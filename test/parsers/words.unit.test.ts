// The small languages of flags and fields.

import { expect, test } from "bun:test";
import fc from "fast-check";
import { resetTimeIn } from "../../src/api/usage-limit.ts";
import { HARNESS_IDS } from "../../src/base/names.ts";
import { parseGithub } from "../../src/client/profile/load.ts";
import { parseBaseUrl } from "../../src/client/target.ts";
import { CONNECTION_FLAGS, parseGrant } from "../../src/commands/agent/shared/connections.ts";
import { splitParams } from "../../src/commands/graph/shared/library.ts";
import { parseAllowHost } from "../../src/engine/gateway/network-policy.ts";
import { valueAt } from "../../src/formats/graph/match.ts";
import { describeSeat, parseSeat } from "../../src/formats/graph/seat.ts";
import { REASONING_EFFORTS } from "../../src/formats/profile/agent-fields.ts";
import { toml } from "../../src/harnesses/launch.ts";
import { SEEDED, textOf, unlessRefused } from "./properties.ts";

const maybe = <Value>(value: fc.Arbitrary<Value>) => fc.option(value, { nil: undefined });
const name = fc.stringMatching(/^[a-z][a-z0-9-]{0,8}$/);
const check = (property: Parameters<typeof fc.assert>[0]) => fc.assert(property, SEEDED);

test("a seat is read back as it was written, and other text is a seat or a usage error", () => {
  const seats = fc.record({
    harness: fc.constantFrom(...HARNESS_IDS),
    model: maybe(fc.stringMatching(/^[\w.:-]+(\/[\w.-]+)?(@\d{8})?$/)),
    effort: maybe(fc.constantFrom(...REASONING_EFFORTS)),
  });
  check(fc.property(seats, (seat) => void expect(parseSeat(describeSeat(seat))).toEqual(seat)));
  check(
    fc.property(textOf(["pi", "claude", "constructor", "/", "@", "high", "4", " "], 5), (text) => {
      const seat = unlessRefused("USAGE", () => parseSeat(text));
      if (seat) expect(parseSeat(describeSeat(seat))).toEqual(seat);
    }),
  );
});

test("a grant that the flag accepts names a connection and tools, and loses nothing", () => {
  const accepted = textOf(["wiki", "read", ":", ",", "*", "."], 5).filter((text) =>
    CONNECTION_FLAGS.connection.format.pattern.test(text),
  );
  check(
    fc.property(accepted, (text) => {
      const { connectionId, capabilities } = parseGrant(text);
      expect([connectionId, ...capabilities]).not.toContain("");
      expect(`${connectionId}:${capabilities}`).toBe(text);
    }),
  );
});

test("an allowed host is the one that a URL would name, in any case, and never comes with a path or user", () => {
  const hosts = fc.oneof(fc.domain(), fc.ipV4(), fc.constantFrom("bücher.example", "[::1]"));
  check(
    fc.property(hosts, maybe(fc.integer({ min: 1, max: 65_535 })), (host, port) => {
      expect(parseAllowHost(`${host.toUpperCase()}${port ? `:${port}` : ""}`)).toEqual({
        host: new URL(`http://${host}`).hostname.replace(/[[\]]/g, ""),
        subdomains: false,
        port,
      });
    }),
  );
  check(
    fc.property(textOf(["a.com", "*.", ":", "80", "99999", "0", "/", "@", "[", "]", "%", ",", " "], 4), (text) => {
      const pattern = unlessRefused("USAGE", () => parseAllowHost(text));
      if (!pattern) return;
      expect(pattern.host).toMatch(/^[\w.-]+$/);
      expect(pattern.port ?? 1).toBeWithin(1, 65_536);
    }),
  );
});

test("a GitHub source keeps its repository, path and ref apart", () => {
  const paths = fc.array(fc.oneof(name, fc.constant("@scope"))).map((segments) => segments.join("/"));
  check(
    fc.property(name, paths, maybe(fc.stringMatching(/^[\w.]+(\/[\w.]+)?$/)), (owner, path, ref) => {
      const repository = `${owner}/repo.js`;
      const source = `github:${repository}${path && `/${path}`}${ref ? `@${ref}` : ""}`;
      expect(parseGithub(source)).toEqual({ kind: "github", repository, path, ref });
    }),
  );
});

test("a host's address has one spelling, whatever is pasted after it", () => {
  const pasted = fc.constantFrom("", "/", "//", "/v1", "/v1/", "/v1/hub", "?a=b", "/#top");
  check(
    fc.property(fc.domain(), fc.constantFrom("", "/team", "/v10"), pasted, (host, path, extra) => {
      expect(parseBaseUrl("--base-url", `https://${host}${path}${extra}`)).toBe(`https://${host}${path}`);
    }),
  );
});

test("a parameter's value is all that follows its first =", () => {
  const keys = fc.oneof(name, fc.constant("__proto__"));
  check(
    fc.property(fc.dictionary(keys, textOf(["=", "a", " ", "\n", "gate."])), (params) => {
      const pairs = Object.entries(params);
      expect(Object.entries(splitParams(pairs.map((pair) => pair.join("="))).params)).toEqual(pairs);
    }),
  );
});

test("a pointer finds a value under any keys, also through JSON that a command printed", () => {
  const steps = fc.array(fc.tuple(textOf(["~", "/", "0", "1", "length", "__proto__"], 3), fc.boolean()));
  check(
    fc.property(steps, fc.integer(), (path, value) => {
      const document = path.reduceRight<unknown>(
        (inner, [key, printed]) => (printed ? JSON.stringify({ [key]: inner }) : { [key]: inner }),
        value,
      );
      const pointer = path.map(([key]) => `/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
      expect(valueAt(document, pointer)).toBe(value);
      expect(valueAt(document, `${pointer}/constructor`)).toBeUndefined();
    }),
  );
});

test("a TOML parser reads back any text that we write as a setting", () => {
  const text = textOf(['"', "'", "\\", "\n", "\t", "\x7f", "\x01", "é", "😀", "#", "=", "a"]);
  check(
    fc.property(text, text, (key, value) => {
      const settings = { list: [value], table: { [`k${key}`]: value } };
      expect(Bun.TOML.parse(toml(settings))).toEqual(settings);
    }),
  );
});

const moments = fc.integer({ min: 30_000_000, max: 32_000_000 }).map((minutes) => minutes * 60_000);

test("a limit that resets within the day is placed on that minute, in any zone", () => {
  const zones = fc.constantFrom("UTC", "America/New_York", "Asia/Kolkata", "Pacific/Auckland", "Europe/Berlin");
  check(
    fc.property(moments, fc.integer({ min: 1, max: 22 * 60 }), zones, fc.boolean(), (now, wait, timeZone, hour12) => {
      const clock = (time = 0) =>
        new Date(time).toLocaleTimeString(hour12 ? "en-US" : "en-GB", { timeZone, timeStyle: "short" });
      const then = now + wait * 60_000;
      const found = resetTimeIn(`Limit reached, resets ${clock(then).replace(/\s/, "")} (${timeZone})`, now);
      // The hour in which clocks go back comes twice.
      expect(clock(found)).toBe(clock(then));
      expect(Math.abs((found ?? 0) - then)).toBeLessThanOrEqual(3_600_000);
      expect(resetTimeIn(`Try again in ${Math.floor(wait / 60)} hours ${wait % 60} minutes.`, now)).toBe(then);
    }),
  );
});

test("any notice gives a real date or none", () => {
  const words = ["1", "99", "9".repeat(20), ".", ":", "pm", " days ", "Feb ", "at ", " (Mars/Base)"];
  check(
    fc.property(fc.constantFrom("resets ", "try again in "), textOf(words, 5), moments, (lead, rest, now) => {
      expect(new Date(resetTimeIn(lead + rest, now) ?? 0).getTime()).not.toBeNaN();
    }),
  );
});
