// A reporter for Node's test runner. Its own JUnit reporter does not say which file a test is in.
const { existsSync, readFileSync } = require("node:fs");
const { resolve } = require("node:path");

module.exports = async function* report(events) {
  const suites = [];
  for await (const { type, data } of events) {
    if (type === "test:start") suites[data.nesting] = data.name;
    const hasEnded = type === "test:pass" || type === "test:fail";
    if (!hasEnded || data.details?.type === "suite") continue;
    const { file = "", name, nesting, skip, todo } = data;
    // Node reports a file that ran no tests as one test.
    const isFile = nesting === 0 && resolve(name) === (file || name) && existsSync(name);
    const endedEarly = isFile && type === "test:pass" && /["']node:test["']/.test(readFileSync(name, "utf8"));
    const isSkipped = skip !== undefined || todo !== undefined || endedEarly;
    const status = isSkipped ? "skipped" : type === "test:pass" ? "passed" : "failed";
    const path = [...suites.slice(0, nesting), name].join(" > ");
    yield `${JSON.stringify(isFile ? { file: resolve(name), name: "", status } : { file, name: path, status })}\n`;
  }
};
