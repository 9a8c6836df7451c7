// Reports a `node --test` run to testloop.
const path = require("node:path");
const { checkFocus, idOf, locationOf, numbered, readOrder, send, thrown } = require("./events.cjs");

const KEPT_STDERR = 8000;
const ONLY_OPTION = /[{,]\s*only\s*:\s*true\b/;
// When all files share one process, node honours `.only` unasked, and says nothing of the other tests.
const honoursOnly = /test-isolation[= ]none/.test(`${process.execArgv.join(" ")} ${process.env.NODE_OPTIONS}`);

/** @param {AsyncIterable<{type: string, data: any}>} source */
module.exports = async function* report(source) {
  const seen = new Map();
  const order = readOrder();
  /** @type {Set<string>} */
  const files = new Set();
  /** @type {Map<string, string>} */
  const stderr = new Map();
  /** The open tests and suites, outermost first. @type {{name: string, isParent: boolean}[]} */
  const open = [];
  for await (const { type, data } of source) {
    const file = data?.file && path.resolve(data.file);
    if (type === "test:stdout" || type === "test:stderr") {
      if (type === "test:stderr") stderr.set(file, ((stderr.get(file) ?? "") + data.message).slice(-KEPT_STDERR));
      yield data.message;
    } else if (type === "test:start") {
      open.length = data.nesting;
      open.forEach((parent) => (parent.isParent = true));
      open.push({ name: data.name, isParent: false });
    } else if (type === "test:pass" || type === "test:fail") {
      const error = data.details?.error;
      if (data.nesting === 0 && path.resolve(data.name) === (file ?? path.resolve(data.name))) {
        // The file itself. Its pass says nothing: it is given after process.exit(0) too.
        const printed = { stack: stderr.get(path.resolve(data.name)) || error?.message };
        // At the deadline a file may be ended a moment before node is, which is no fault of the file.
        if (error && error.signal !== "SIGTERM") {
          send("result", { id: idOf(data.name), outcome: "error", kind: "load", thrown: thrown(printed) });
        }
        continue;
      }
      files.add(file);
      const id = idOf(file, open.slice(0, data.nesting + 1).map((test) => test.name));
      const isParent = open[data.nesting]?.isParent || data.details?.type === "suite";
      if (isParent && (!error || error.failureType === "subtestsFailed")) {
        continue;
      }
      const outcome = data.skip || data.todo ? "skip" : error ? "fail" : "pass";
      send("result", {
        id: numbered(seen, id),
        outcome,
        seconds: (data.details?.duration_ms ?? 0) / 1000,
        kind: error?.failureType === "hookFailed" ? "fixture" : undefined,
        thrown: outcome === "fail" ? thrown(error.cause ?? error) : undefined,
        location: locationOf(file, data.line),
      });
      // node has no option for it.
      if (outcome === "fail" && order.fail_fast) process.exit(1);
    }
  }
  if (honoursOnly) files.forEach((file) => checkFocus(file, ONLY_OPTION));
  send("end");
};
