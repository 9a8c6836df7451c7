// What the reporters for old and new versions of vitest share.
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

/** @type {typeof import("./events.cjs")} */
export const events = createRequire(import.meta.url)("./events.cjs");
const NODE_POOLS = ["forks", "threads", "vmForks", "vmThreads"];

/** @param {any} error vitest has already printed the values. */
export function plain(error) {
  return events.thrown(error, (value) => String(value).replace(/\n\s*/g, " "));
}

/** @param {any} vitest */
export function addSetupFile(vitest) {
  // It would otherwise count against the project's thresholds.
  vitest.config.coverage?.exclude?.push("**/.testloop/state/**");
  for (const { config } of vitest.projects) {
    if (NODE_POOLS.includes(config.pool) && !config.browser?.enabled) {
      config.setupFiles.unshift(fileURLToPath(new URL("vitest-setup.mjs", import.meta.url)));
    }
  }
}

/** @param {any[]} errors */
export function reportUnhandled(errors) {
  for (const error of errors) {
    const file = error.VITEST_TEST_PATH;
    if (file) {
      const names = error.VITEST_TEST_NAME ? [error.VITEST_TEST_NAME] : [];
      const id = events.idOf(file, [...names, "(unhandled error)"]);
      events.send("result", { id, outcome: "error", thrown: plain(error) });
    } else {
      events.failedOutsideTests("vitest", plain(error));
    }
  }
}
