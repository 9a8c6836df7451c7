// Reports a vitest run to testloop.
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

/** @type {typeof import("./events.cjs")} */
const { attempts, checkSnapshots, idOf, locationOf, numbered, send, thrown } = createRequire(
  import.meta.url,
)("./events.cjs");
const NODE_POOLS = ["forks", "threads", "vmForks", "vmThreads"];

/** @param {any} entity A test or a suite. @returns {string[]} */
function namesOf(entity) {
  return entity.type === "module" ? [] : [...namesOf(entity.parent), entity.name];
}

/** @param {any} error vitest has already printed the values. */
function plain(error) {
  return thrown(error, (value) => String(value).replace(/\n\s*/g, " "));
}

export default class Reporter {
  /** @type {any} */
  vitest;
  planned = 0;
  seen = new Map();

  /** @param {any} vitest */
  onInit(vitest) {
    this.vitest = vitest;
    for (const { config } of vitest.projects) {
      if (NODE_POOLS.includes(config.pool) && !config.browser?.enabled) {
        config.setupFiles.unshift(fileURLToPath(new URL("vitest-setup.mjs", import.meta.url)));
      }
    }
  }

  /** @param {any} module */
  onTestModuleCollected(module) {
    this.planned += [...module.children.allTests()].length;
    send("plan", { cases: this.planned });
  }

  /** @param {any} module */
  onTestModuleEnd(module) {
    const file = module.moduleId;
    const project = this.vitest.projects.length > 1 ? module.project.name : "";
    const tests = [...module.children.allTests()];
    for (const test of tests) {
      const id = numbered(this.seen, idOf(file, namesOf(test)), project);
      const { state, errors } = test.result();
      const last = { passed: "pass", failed: "fail", skipped: "skip" }[String(state)];
      if (last) {
        const tried = attempts(last, test.diagnostic()?.retryCount ?? 0);
        const error = tried.outcome === "fail" ? plain(errors?.[0] ?? "failed") : undefined;
        const location = locationOf(file, test.location?.line);
        send("result", { id, test: true, ...tried, thrown: error, location });
      }
    }
    // A file that does not load, or a failed hook, makes no test fail.
    for (const suite of [module, ...module.children.allSuites()]) {
      const [error] = suite.errors();
      if (error) {
        const kind = tests.length === 0 ? "load" : "fixture";
        send("result", { id: idOf(file, namesOf(suite)), outcome: "error", kind, thrown: plain(error) });
      }
    }
    send("file_done", { id: idOf(file) });
  }

  /** @param {any[]} modules @param {any[]} unhandled @param {string} reason */
  onTestRunEnd(modules, unhandled, reason) {
    for (const error of unhandled) {
      const file = error.VITEST_TEST_PATH;
      if (file) {
        const names = error.VITEST_TEST_NAME ? [error.VITEST_TEST_NAME] : [];
        const id = idOf(file, [...names, "(unhandled error)"]);
        send("result", { id, outcome: "error", thrown: plain(error) });
      } else {
        const message = `vitest caught an error outside any test: ${plain(error).message}`;
        send("problem", { code: "runner-failed", message, remedy: "Fix its cause, then run again." });
      }
    }
    checkSnapshots(this.vitest.snapshot?.summary);
    const isDone = (/** @type {any} */ module) => !["pending", "queued"].includes(module.state());
    if (reason !== "interrupted" && modules.every(isDone)) send("end");
  }
}
