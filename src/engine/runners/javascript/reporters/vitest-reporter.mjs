// Reports a run of vitest 3 or later to testloop.
import { addSetupFile, events, plain, reportUnhandled } from "./vitest-common.mjs";

const { attempts, checkSnapshots, idOf, locationOf, numbered, send } = events;

/** @param {any} entity A test or a suite. @returns {string[]} */
function namesOf(entity) {
  return entity.type === "module" ? [] : [...namesOf(entity.parent), entity.name];
}

export default class Reporter {
  /** @type {any} */
  vitest;
  planned = 0;
  seen = new Map();

  /** @param {any} vitest */
  onInit(vitest) {
    this.vitest = vitest;
    addSetupFile(vitest);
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
    reportUnhandled(unhandled);
    checkSnapshots(this.vitest.snapshot?.summary);
    const isDone = (/** @type {any} */ module) => !["pending", "queued"].includes(module.state());
    if (reason !== "interrupted" && modules.every(isDone)) send("end");
  }
}
