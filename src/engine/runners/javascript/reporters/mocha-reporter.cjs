// Reports a mocha run to testloop, and takes the tests that were not selected out of it. All files
// are loaded even then, since any of them may set up globals or root hooks for the others.
const path = require("node:path");
const { attempts, entry, failedOutsideTests, fileSelector, idOf, numbered, readOrder, send, thrown } = require("./events.cjs");

const loaded = require(path.join(path.dirname(entry), ".."));
const Mocha = loaded.default ?? loaded;

/** @param {any} runnable @returns {string | undefined} */
function fileOf(runnable) {
  return runnable && (runnable.file ?? fileOf(runnable.parent));
}

/** @param {any} runnable */
function plainIdOf(runnable) {
  return idOf(fileOf(runnable) ?? "unknown", runnable.titlePath());
}

/** In the order in which they run. @param {any} suite @returns {any[]} */
function testsOf(suite) {
  return [...suite.tests, ...suite.suites.flatMap(testsOf)];
}

/** @param {any} suite @param {(test: any) => boolean} isWanted */
function prune(suite, isWanted) {
  suite.tests = suite.tests.filter(isWanted);
  suite.suites.forEach((/** @type {any} */ inner) => prune(inner, isWanted));
}

/** mocha ends at the first file that does not load, before it makes a reporter. */
function reportFilesThatDoNotLoad() {
  const load = Mocha.prototype.loadFilesAsync;
  if (!load) return;
  Mocha.prototype.loadFilesAsync = async function (/** @type {unknown[]} */ ...options) {
    let current = "";
    this.suite.on("pre-require", (/** @type {unknown} */ _context, /** @type {string} */ file) => {
      current = file;
      send("loading", { id: idOf(file) });
    });
    try {
      return await load.apply(this, options);
    } catch (error) {
      send("result", { id: idOf(current), outcome: "error", kind: "load", thrown: thrown(error) });
      send("problem", {
        code: "ended-early",
        message: `mocha runs no test while ${idOf(current)} does not load`,
        remedy: "Fix that file, then run again.",
      });
      send("end");
      throw error;
    }
  };
}

class Results {
  seen = new Map();
  /** @type {Map<any, string>} */
  ids = new Map();
  /** The errors of a test's earlier tries. @type {Map<string, unknown[]>} */
  retried = new Map();
  /** @type {Set<string>} */
  pending = new Set();
  hasFailedHook = false;

  /** A retry is a copy of its test. In parallel mode each event has its own copy. @param {any} test */
  idOf(test) {
    const original = test.retriedTest?.() ?? test;
    const key = original.__mocha_id__ ?? original;
    const id = this.ids.get(key) ?? numbered(this.seen, plainIdOf(test));
    this.ids.set(key, id);
    return id;
  }

  /** @param {any} runner */
  select(runner) {
    const order = readOrder();
    const isSelectedFile = fileSelector(order);
    const wanted = new Set(order.ids);
    const isWanted = (/** @type {any} */ test) => {
      const id = this.idOf(test);
      const titles = test.titlePath();
      const withParents = [id, ...titles.map((/** @type {string} */ _title, /** @type {number} */ count) => idOf(fileOf(test) ?? "", titles.slice(0, count)))];
      const isNamed = wanted.size === 0 || withParents.some((name) => wanted.has(name));
      const hasKeyword = id.toLowerCase().includes(order.keyword?.toLowerCase() ?? "");
      return isSelectedFile(fileOf(test) ?? "") && isNamed && hasKeyword;
    };
    // Namesakes are numbered before any is taken out.
    const all = testsOf(runner.suite).map((test) => this.idOf(test));
    if (order.lists) all.forEach((id) => send("listed", { id }));
    prune(runner.suite, order.lists ? () => false : isWanted);

    // The project's own `--grep`.
    const passesGrep = (/** @type {any} */ test) => runner.grepTotal({ eachTest: (/** @type {Function} */ visit) => visit(test) }) > 0;
    this.pending = new Set(testsOf(runner.suite).filter(passesGrep).map((test) => this.idOf(test)));
    send("plan", { cases: this.pending.size });
  }

  /** @param {any} test @param {string} last @param {unknown} [error] */
  finish(test, last, error) {
    const id = this.idOf(test);
    const errors = this.retried.get(id) ?? [];
    const tried = attempts(last, errors.length);
    const failure = tried.outcome === "fail" ? thrown(errors[0] ?? error) : undefined;
    this.pending.delete(id);
    send("result", { id, test: true, ...tried, seconds: (test.duration ?? 0) / 1000, thrown: failure });
  }

  /** @param {any} hook @param {unknown} error */
  failHook(hook, error) {
    this.hasFailedHook = true;
    const current = hook.ctx?.currentTest;
    if (current) send("stop", { id: this.idOf(current) });
    const file = fileOf(hook);
    const names = hook.parent?.titlePath?.() ?? hook.titlePath().slice(0, -1);
    if (file) send("result", { id: idOf(file, names), outcome: "error", kind: "fixture", thrown: thrown(error) });
    else failedOutsideTests("mocha", thrown(error));
  }

  end() {
    // A failed hook keeps the rest of its suite from running.
    if (this.hasFailedHook && !readOrder().fail_fast) {
      this.pending.forEach((id) => send("result", { id, test: true, outcome: "skip" }));
    }
    send("end");
  }
}

reportFilesThatDoNotLoad();

/** @this {any} @param {any} runner @param {any} options */
module.exports = function Reporter(runner, options) {
  const Own = new Mocha().reporter(process.env.TESTLOOP_MOCHA_REPORTER)._reporter;
  const own = new Own(runner, options);
  this.done = own.done?.bind(own);
  const results = new Results();
  runner.once("start", () => results.select(runner));
  runner.on("test", (/** @type {any} */ test) => send("start", { id: results.idOf(test) }));
  runner.on("pass", (/** @type {any} */ test) => results.finish(test, "pass"));
  runner.on("pending", (/** @type {any} */ test) => results.finish(test, "skip"));
  runner.on("retry", (/** @type {any} */ test, /** @type {unknown} */ error) => {
    const id = results.idOf(test);
    results.retried.set(id, [...(results.retried.get(id) ?? []), error]);
  });
  runner.on("fail", (/** @type {any} */ runnable, /** @type {unknown} */ error) => {
    if (runnable.type === "test") results.finish(runnable, "fail", error);
    else results.failHook(runnable, error);
  });
  runner.once("end", () => results.end());
};
