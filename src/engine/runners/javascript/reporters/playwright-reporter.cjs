// Reports a Playwright Test run to testloop.
const { attempts, failedOutsideTests, idOf, locationOf, numbered, readOrder, send, thrown } = require("./events.cjs");

/** Its titles start with those of the root, the project and the file. @param {any} test */
function plainIdOf(test) {
  let file = test.parent;
  while (file.parent?.parent?.parent) file = file.parent;
  return idOf(file.location.file, test.titlePath().slice(3));
}

/** @param {any} error */
function plain(error) {
  return thrown({ stack: error?.stack ?? error?.message ?? error?.value ?? "passed, and was expected to fail" });
}

module.exports = class Reporter {
  /** @type {Map<any, string>} */
  ids = new Map();
  order = readOrder();

  printsToStdio() {
    return false;
  }

  /** @param {any} config @param {any} suite */
  onBegin(config, suite) {
    const seen = new Map();
    for (const test of suite.allTests()) {
      const project = config.projects.length > 1 ? test.parent.project()?.name : "";
      const id = numbered(seen, plainIdOf(test), project);
      if (this.order.lists) send("listed", { id });
      else this.ids.set(test, id);
    }
    send("plan", { cases: this.ids.size });
  }

  /** @param {any} test */
  onTestBegin(test) {
    send("start", { id: this.ids.get(test), location: locationOf(test.location.file, test.location.line) });
  }

  /** A project may still retry it, so its result waits for the end. @param {any} test @param {any} result */
  onTestEnd(test, result) {
    const hasEnded = !["skipped", "interrupted"].includes(result.status);
    const outcome = result.status === test.expectedStatus ? "pass" : "fail";
    send("stop", { id: this.ids.get(test), outcome: hasEnded ? outcome : undefined });
  }

  /** @param {any} error */
  onError(error) {
    const file = error.location?.file;
    const hasBegun = this.ids.size > 0;
    if (file && !hasBegun) send("result", { id: idOf(file), outcome: "error", kind: "load", thrown: plain(error) });
    // Stopping at the first failure is announced as an error too.
    else if (!(this.order.fail_fast && hasBegun)) failedOutsideTests("playwright", thrown(error));
  }

  /** @param {{status: string}} run */
  onEnd(run) {
    this.ids.forEach((id, test) => this.report(id, test));
    if (run.status === "passed" || run.status === "failed") send("end");
  }

  /** @param {string} id @param {any} test */
  report(id, test) {
    const tries = test.results.filter((/** @type {any} */ result) => !["skipped", "interrupted"].includes(result.status));
    if (tries.length === 0) {
      // Otherwise a failure kept it from running, and in a selection that failure may not be shown.
      const isSkipped = test.expectedStatus === "skipped" || !(this.order.is_narrowed || this.order.fail_fast);
      if (isSkipped) send("result", { id, test: true, outcome: "skip" });
      return;
    }
    const failed = tries.filter((/** @type {any} */ result) => result.status !== test.expectedStatus);
    const hasPassed = failed.length < tries.length;
    send("result", {
      id,
      test: true,
      ...attempts(hasPassed ? "pass" : "fail", failed.length - Number(!hasPassed)),
      seconds: tries[0].duration / 1000,
      thrown: failed.length > 0 ? plain(failed[0].error) : undefined,
      location: locationOf(test.location.file, test.location.line),
    });
  }
};
