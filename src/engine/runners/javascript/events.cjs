// What testloop's reporters share: the event file, ids, and errors as plain data.
const fs = require("node:fs");
const path = require("node:path");
const { inspect } = require("node:util");

// Taken now, because tests may mock the file system or change folder.
const { writeSync } = fs;
const { events, folder, root } = JSON.parse(process.env.TESTLOOP_CONTROL ?? "{}");
const file = fs.openSync(events, "a");
const MAX_TEXT_LENGTH = 8000;

/** @param {string} event @param {object} [fields] */
function send(event, fields) {
  const wellFormed = (/** @type {string} */ _key, /** @type {unknown} */ value) =>
    typeof value === "string" ? Buffer.from(value).toString() : value;
  writeSync(file, `${JSON.stringify({ event, ...fields }, wellFormed)}\n`);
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
  if (summary?.added || summary?.updated) {
    const message = "the run wrote snapshots, so they were compared with nothing";
    send("problem", { code: "snapshots-written", message, remedy: "Review them, then run again." });
  }
}

module.exports = { attempts, checkSnapshots, idOf, locationOf, numbered, send, thrown };
