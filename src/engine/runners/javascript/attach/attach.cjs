// Is preloaded into each node process that a `test` script starts. When the process is a test runner,
// this adds testloop's reporter and selection to its arguments, and leaves all that the runner starts
// alone. It also keeps a journal of the test programs that began and the steps that failed.
const fs = require("node:fs");
const path = require("node:path");
const { isMainThread } = require("node:worker_threads");
const { LINTERS, runnerAt, otherTestProgramAt } = require("./programs.cjs");

const YARN = /\/(?:yarn|yarnpkg)(?:-[^/]+)?(?:\.c?js)?$/;
// Taken now, because tests may mock the file system.
const { appendFileSync } = fs;

/** @param {string} kind @param {object} fields */
function journal(kind, fields) {
  appendFileSync(path.join(__dirname, "journal"), `${JSON.stringify({ kind, ...fields })}\n`);
}

/** The real path of the file that this process runs. Empty for `node -e` and the like. */
function entryFile() {
  try {
    return require.resolve(process.argv[1]);
  } catch {
    return "";
  }
}

function commandAsTyped() {
  const [, program = "", ...rest] = process.argv;
  if (path.dirname(program) === __dirname) return ["node", ...rest].join(" ");
  const isInstalled = /\/(?:node_modules|bin)\//.test(program);
  const name = isInstalled ? path.parse(program).name : `node ${path.relative(process.cwd(), program)}`;
  return [name, ...rest].join(" ");
}

/** @param {boolean} isRunner */
function journalFailure(isRunner) {
  const script = process.env.npm_lifecycle_event;
  const step = { command: commandAsTyped(), script, folder: process.cwd(), is_runner: isRunner };
  // Outside any script, this process is the whole command and not one of its steps.
  if (!script && !isRunner) return;
  process.on("exit", (status) => status !== 0 && journal("failure", { ...step, status }));
}

function otherPathEntries() {
  return (process.env.PATH ?? "").split(path.delimiter).filter((folder) => folder !== __dirname);
}

/** Tests may start runners of their own, on fixtures that are meant to fail. */
function leaveChildrenAlone() {
  const preload = fs.readFileSync(path.join(__dirname, "preload-option"), "utf8").trim();
  const options = (process.env.NODE_OPTIONS ?? "").replace(preload, "").trim();
  if (options) process.env.NODE_OPTIONS = options;
  else delete process.env.NODE_OPTIONS;
  process.env.PATH = otherPathEntries().join(path.delimiter);
  process.env.TESTLOOP_ATTACHED = __dirname;
}

/** yarn starts node by its own absolute path, and puts that first on PATH. */
function routeYarnThroughShim() {
  const quoted = (/** @type {string} */ word) => `'${word.replace(/'/g, "'\\''")}'`;
  const wrapper = path.join(fs.mkdtempSync(path.join(__dirname, "yarn-")), "node");
  const line = `TESTLOOP_NODE=${quoted(process.execPath)} exec ${quoted(path.join(__dirname, "node"))} "$@"`;
  fs.writeFileSync(wrapper, `#!/bin/sh\n${line}\n`, { mode: 0o755 });
  process.execPath = wrapper;
}

/** @returns {import("./arguments.cjs").Order} */
function readOrder() {
  return JSON.parse(fs.readFileSync(path.join(__dirname, "order.json"), "utf8"));
}

/** @param {string} runner @param {string} entry */
function attach(runner, entry) {
  const order = readOrder();
  const { adapt } = require("./arguments.cjs");
  const adapted = adapt(runner, process.argv.slice(2), order, entry);
  journal("start", { program: runner, folder: process.cwd(), is_attached: true });
  // It has nothing to run, and the script goes on to its next step.
  if (!adapted) process.exit(0);
  process.argv.length = 2;
  adapted.forEach((word) => process.argv.push(word));

  const { events, folder, root } = order;
  const source = process.pid;
  const orderFile = path.join(__dirname, "order.json");
  process.env.TESTLOOP_CONTROL = JSON.stringify({ events, folder, root, source, entry, orderFile });
  // This opens the runner's stream of events, so that one which never reports is noticed.
  appendFileSync(events, `${JSON.stringify({ source, event: "spawned" })}\n`);
}

/** @param {string} program */
function noteOther(program) {
  journal("start", { program, folder: process.cwd(), is_attached: false });
  if (readOrder().skips_other_programs) process.exit(0);
  if (program === "ava" && !process.argv.some((word) => word === "--tap" || word === "-t")) {
    process.argv.splice(2, 0, "--tap");
  }
}

function main() {
  if (process.env.NODE_TEST_CONTEXT) return leaveChildrenAlone();
  const entry = entryFile();
  if (LINTERS.test(entry) && readOrder().skips_linters) process.exit(0);
  const runner = runnerAt(entry, process.argv.slice(2));
  const other = runner ? undefined : otherTestProgramAt(entry);
  // A wrapper may start helpers with `node -e`, and end them.
  if (entry) journalFailure(Boolean(runner ?? other));
  if (runner) {
    leaveChildrenAlone();
    attach(runner, entry);
  } else if (other) {
    leaveChildrenAlone();
    noteOther(other);
  } else {
    process.env.PATH = [__dirname, ...otherPathEntries()].join(path.delimiter);
    if (YARN.test(entry)) routeYarnThroughShim();
  }
}

if (isMainThread && process.env.TESTLOOP_ATTACHED !== __dirname) main();
