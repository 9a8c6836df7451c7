// Reports a run of vitest 1 or 2 to testloop. They hand over a tree of tasks when the run ends.
import { addSetupFile, events, plain, reportUnhandled } from "./vitest-common.mjs";

const { attempts, checkSnapshots, idOf, locationOf, numbered, send } = events;

/** A file or suite, and all that is in it.
 * @param {any} task @param {string[]} [names] @returns {{task: any, names: string[]}[]} */
function withMembers(task, names = []) {
  const members = (task.tasks ?? []).flatMap((/** @type {any} */ member) => withMembers(member, [...names, member.name]));
  return [{ task, names }, ...members];
}

/** @param {{task: any}} entry */
function isTest({ task }) {
  return task.type !== "suite";
}

/** Undefined for a test that was not reached. @param {any} test @param {boolean} hasBrokenSuite */
function outcomeOf(test, hasBrokenSuite) {
  const state = test.result?.state ?? test.mode;
  if (state === "pass" || state === "fail") return state;
  return state === "skip" || state === "todo" || hasBrokenSuite ? "skip" : undefined;
}

export default class Reporter {
  /** @type {any} */
  vitest;
  seen = new Map();

  /** @param {any} vitest */
  onInit(vitest) {
    this.vitest = vitest;
    addSetupFile(vitest);
    for (const { config } of vitest.projects) config.includeTaskLocation = true;
  }

  /** @param {any[]} files @param {any[]} unhandled */
  onFinished(files = [], unhandled = []) {
    send("plan", { cases: files.flatMap((file) => withMembers(file).filter(isTest)).length });
    files.forEach((file) => this.report(file));
    reportUnhandled(unhandled);
    checkSnapshots(this.vitest.snapshot?.summary);
    if (files.every((file) => file.result && file.result.state !== "run")) send("end");
  }

  /** @param {any} file */
  report({ filepath, projectName, ...file }) {
    const project = this.vitest.projects.length > 1 ? projectName : "";
    const entries = withMembers(file);
    const tests = entries.filter(isTest);
    const broken = entries.filter((entry) => !isTest(entry) && entry.task.result?.errors?.length > 0);
    for (const { task, names } of tests) {
      const id = numbered(this.seen, idOf(filepath, names), project);
      const last = outcomeOf(task, broken.length > 0);
      if (last) {
        const tried = attempts(last, task.result?.retryCount ?? 0);
        const error = tried.outcome === "fail" ? plain(task.result.errors?.[0] ?? "failed") : undefined;
        send("result", { id, test: true, ...tried, thrown: error, location: locationOf(filepath, task.location?.line) });
      }
    }
    // A file that does not load, or a failed hook, makes no test fail.
    for (const { task, names } of broken) {
      const kind = tests.length === 0 ? "load" : "fixture";
      send("result", { id: idOf(filepath, names), outcome: "error", kind, thrown: plain(task.result.errors[0]) });
    }
    send("file_done", { id: idOf(filepath) });
  }
}
