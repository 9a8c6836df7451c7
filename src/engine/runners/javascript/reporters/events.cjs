// What testloop's reporters share: the event file, ids, and errors as plain data.
const fs = require("node:fs");
const path = require("node:path");
const { inspect } = require("node:util");

// Taken now, because tests may mock the file system or change folder.
const { readFileSync, writeSync } = fs;
const { events, folder, root, source, entry, orderFile } = JSON.parse(process.env.TESTLOOP_CONTROL ?? "{}");
const file = fs.openSync(events, "a");
const MAX_TEXT_LENGTH = 8000;
const FOCUSED = /(?:^|[{};)]|=>)\s*(?:(?:it|test|describe|suite)(?:\.\w+)?\.only|fit|fdescribe)\s*[(.`]/m;

/** What testloop asked for. @returns {Partial<import("../attach/arguments.cjs").Order>} */
function readOrder() {
  return orderFile ? JSON.parse(readFileSync(orderFile, "utf8")) : {};
}

/** Returns a function that tells whether a file is selected, and belongs to the project.
 * @param {ReturnType<typeof readOrder>} order */
function fileSelector({ paths = [], excluded = [] }) {
  const isUnder = (/** @type {string} */ testFile, /** @type {string[]} */ places) =>
    places.some((place) => testFile === place || testFile.startsWith(`${place}/`));
  return (/** @type {string} */ testFile) =>
    (paths.length === 0 || isUnder(testFile, paths)) && !isUnder(testFile, excluded);
}

/** @param {string} event @param {object} [fields] */
function send(event, fields) {
  const wellFormed = (/** @type {string} */ _key, /** @type {unknown} */ value) =>
    typeof value === "string" ? Buffer.from(value).toString() : value;
  writeSync(file, `${JSON.stringify({ source, event, ...fields }, wellFormed)}\n`);
}

/** @param {string} testFile @param {string[]} [names] */
function idOf(testFile, names = []) {
  const relative = path.relative(folder, testFile);
  return names.length > 0 ? `${relative}::${names.join(" > ")}` : relative;
}

/** Makes an id unique: by its project, where a file runs in several, and then by counting.
 * @param {Map<string, number>} seen @param {string} plain @param {string} [project] */
function numbered(seen, plain, project) {
  const id = project ? `${plain} #${project}` : plain;
  const count = (seen.get(id) ?? 0) + 1;
  seen.set(id, count);
  return count > 1 ? `${id} #${count}` : id;
}

/** @param {string} testFile @param {number | null | undefined} line */
function locationOf(testFile, line) {
  return line ? { file: path.relative(root, testFile), line } : undefined;
}

/** @param {unknown} text */
function clip(text) {
  return String(text ?? "").slice(0, MAX_TEXT_LENGTH);
}

/** @param {any} error @param {(value: unknown) => string} [show] */
function thrown(error, show = (value) => inspect(value, { depth: 6, breakLength: Infinity })) {
  const compared = error?.matcherResult ?? error ?? {};
  const hasValues = typeof compared === "object" && "expected" in compared && "actual" in compared && compared.operator !== "fail";
  const code = error?.cause?.code ?? error?.errors?.[0]?.code ?? error?.code;
  return {
    name: clip(error?.matcherResult ? "AssertionError" : error?.name),
    message: clip(error?.message ?? (typeof error === "object" ? "" : error)),
    stack: clip(error?.stack),
    code: typeof code === "string" ? code : "",
    expected: hasValues ? clip(show(compared.expected)) : undefined,
    actual: hasValues ? clip(show(compared.actual)) : undefined,
  };
}

/** The first outcome and the others, of a test that the runner may have retried.
 * @param {string} last @param {number} retries */
function attempts(last, retries) {
  const [outcome, ...rest] = [...Array(retries).fill("fail"), last];
  return { outcome, retries: rest };
}

/** @param {{added?: number, updated?: number} | undefined} summary */
function checkSnapshots(summary) {
  if ((summary?.added || summary?.updated) && !readOrder().update_snapshots) {
    const message = "the run wrote snapshots, so they were compared with nothing";
    send("problem", { code: "snapshots-written", message, remedy: "Review them, then run again." });
  }
}

/** For a runner that cannot be told to forbid `.only`.
 * @param {string} testFile @param {RegExp} [otherForm] */
function checkFocus(testFile, otherForm) {
  const text = readFileSync(testFile, "utf8");
  if (FOCUSED.test(text) || otherForm?.test(text)) {
    const message = `${idOf(testFile)} has a \`.only\`, which keeps other tests from running`;
    send("problem", { code: "focused-test", message, remedy: "Remove it, then run again." });
  }
}

/** @param {string} runner @param {{message: string}} error */
function failedOutsideTests(runner, error) {
  const message = `${runner} caught an error outside any test: ${error.message}`;
  send("problem", { code: "runner-failed", message, remedy: "Fix its cause, then run again." });
}

module.exports = {
  attempts,
  checkFocus,
  checkSnapshots,
  entry,
  failedOutsideTests,
  fileSelector,
  idOf,
  locationOf,
  numbered,
  readOrder,
  send,
  thrown,
};
