// Runs in each test file's process. Its own reports are sent later, and are lost when a test blocks
// or ends the process, so each start and stop is written from here.
const isTestProcess = process.env.NODE_TEST_CONTEXT && !process.env.TESTLOOP_PRELOADED;

if (isTestProcess && require("node:worker_threads").isMainThread) {
  // Processes that a test forks inherit this file.
  process.env.TESTLOOP_PRELOADED = "1";
  const { afterEach, beforeEach } = require("node:test");
  const { fileSelector, idOf, readOrder, send } = require("./events.cjs");
  const file = process.argv[1];
  // node cannot be told to leave a folder out of its search.
  if (!fileSelector({ excluded: readOrder().excluded })(file)) process.exit(0);
  const idOfTest = (/** @type {any} */ test) => idOf(file, [test.fullName ?? test.name]);

  beforeEach((test) => send("start", { id: idOfTest(test) }));
  afterEach((test) => send("stop", { id: idOfTest(test) }));
  if (!process.execArgv.includes("--test-force-exit")) {
    send("start", { id: idOf(file) });
    // process.exit does not come this way.
    process.once("beforeExit", () => send("stop", { id: idOf(file) }));
  }
}
