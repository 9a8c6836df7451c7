// Reports a jest run to testloop.
const { attempts, checkFocus, checkSnapshots, idOf, locationOf, numbered, send, thrown } = require("./events.cjs");

/** @type {Record<string, string>} */
const OUTCOMES = { passed: "pass", failed: "fail" };

/** @param {string} file @param {any} test */
function idOfTest(file, test) {
  return idOf(file, [...test.ancestorTitles, test.title]);
}

/** @param {any} test */
function errorOf(test) {
  const details = test.failureDetails?.[0];
  const stack = test.failureMessages?.[0] ?? test.retryReasons?.[0] ?? "failed before a retry";
  const error = thrown({ matcherResult: details?.matcherResult, code: details?.cause?.code ?? details?.code });
  const message = details?.matcherResult ? (details.matcherResult.message ?? "") : "";
  return { ...error, message, stack: stack.slice(0, 8000) };
}

module.exports = class Reporter {
  seen = new Map();
  filesDone = 0;

  /** @param {any} file @param {any} test */
  onTestCaseStart(file, test) {
    if (test.mode !== "skip" && test.mode !== "todo") send("start", { id: idOfTest(file.path, test) });
  }

  /** @param {any} file @param {any} test */
  onTestCaseResult(file, test) {
    send("stop", { id: idOfTest(file.path, test), outcome: OUTCOMES[test.status] });
  }

  /** Newer versions also call this `onTestFileResult`. @param {any} file @param {any} result */
  onTestResult(file, result) {
    this.filesDone += 1;
    for (const test of result.testResults) {
      const id = numbered(this.seen, idOfTest(file.path, test), result.displayName?.name);
      const tried = attempts(OUTCOMES[test.status] ?? "skip", Math.max((test.invocations ?? 1) - 1, 0));
      const error = tried.outcome === "fail" ? errorOf(test) : undefined;
      const location = locationOf(file.path, test.location?.line);
      send("result", { id, test: true, ...tried, thrown: error, location });
    }
    if (result.testExecError) {
      const error = thrown({ stack: `${result.failureMessage}\n${result.testExecError.stack ?? ""}` });
      send("result", { id: idOf(file.path), outcome: "error", kind: "load", thrown: error });
    }
    // jest reports the tests that `.only` shuts out as skipped.
    if (result.numPendingTests > 0) checkFocus(file.path);
    if (result.testResults.length > 0) send("file_done", { id: idOf(file.path) });
  }

  /** @param {unknown} _contexts @param {any} run */
  onRunComplete(_contexts, run) {
    checkSnapshots(run.snapshot);
    if (!run.wasInterrupted && this.filesDone >= run.numTotalTestSuites) send("end");
  }
};
