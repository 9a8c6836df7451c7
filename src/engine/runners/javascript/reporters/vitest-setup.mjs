// Runs in vitest's workers. Their own reports are sent later, and are lost when a test blocks or
// ends its process, so each test's start and stop are written from here.
import { createRequire } from "node:module";
import { beforeEach } from "vitest";

/** @type {typeof import("./events.cjs")} */
const { idOf, locationOf, send } = createRequire(import.meta.url)("./events.cjs");

/** @param {any} task @returns {string[]} */
function namesOf(task) {
  return !task || "filepath" in task ? [] : [...namesOf(task.suite), task.name];
}

beforeEach(({ task, onTestFinished }) => {
  // Early releases of version 1 have no hook that runs last.
  if (!onTestFinished) return;
  const id = idOf(task.file.filepath, namesOf(task));
  send("start", { id, location: locationOf(task.file.filepath, task.location?.line) });
  onTestFinished(() => {
    const state = task.result?.state;
    send("stop", { id, outcome: state === "pass" || state === "fail" ? state : undefined });
  });
});
