// What rewritten production code calls, in a checkout. It reports by files in its own folder.
"use strict";

// Tests may mock what `require` gives.
const { appendFileSync } = process.getBuiltinModule("fs");
const vm = process.getBuiltinModule("vm");

const MAX_DEPTH = 6;
const MAX_INPUTS = 12;
const MAX_NEIGHBOURS = 60;
const MAX_ITEMS = 200;
const CALL_MILLISECONDS = 100;
const MAX_SLOW_CALLS = 6;

/** @type {Set<number>} */
const marked = new Set();
/** The inputs that each function was compared on. @type {Map<number, Set<string>>} */
const seen = new Map();
/** A rewritten function is running. Those that it calls behave as usual. */
let isInside = false;
let slowCalls = 0;

/** @param {number} number */
function report(number, line = "") {
  appendFileSync(`${__dirname}/${number}`, line);
}

/** @param {number} number */
function hit(number) {
  if (!marked.has(number)) {
    marked.add(number);
    report(number);
  }
}

/** Works on values of any realm, as `instanceof` does not. @param {any} value */
function kindOf(value) {
  return Object.prototype.toString.call(value).slice(8, -1);
}

/**
 * A value of the same type, with each of its parts passed through `change`.
 * @param {any} value
 * @param {(part: any, key: any) => any} change
 * @returns {any}
 */
function mapParts(value, change) {
  switch (kindOf(value)) {
    case "Array":
      return value.map(change);
    case "Set":
      return new value.constructor([...value].map(change));
    case "Map":
      return new value.constructor([...value].map(([key, part]) => [key, change(part, key)]));
    case "Date":
      return new value.constructor(change(value.getTime(), "time"));
    case "Object": {
      const parts = Object.entries(value).map(([key, part]) => [key, change(part, key)]);
      return Object.assign(Object.create(Object.getPrototypeOf(value)), Object.fromEntries(parts));
    }
    default:
      return value;
  }
}

/** @param {any} value @returns {[any, any][]} */
function partsOf(value) {
  /** @type {[any, any][]} */
  const parts = [];
  mapParts(value, (part, key) => parts.push([key, part]));
  return parts.slice(0, MAX_ITEMS);
}

/** @param {any} value @returns {any} */
function copyOf(value, depth = 0) {
  return depth > MAX_DEPTH ? value : mapParts(value, (part) => copyOf(part, depth + 1));
}

/** A value as JSON, which is equal for equal values. @param {any} value @returns {any} */
function described(value, depth = 0) {
  if (typeof value === "bigint" || Number.isNaN(value)) return String(value);
  if (depth > MAX_DEPTH || typeof value === "function") return null;
  if (typeof value !== "object" || value === null) return value;
  return partsOf(value).map(([, part]) => described(part, depth + 1));
}

// Spoiling.

/** Another value of the same type. @param {any} value @param {number} salt @returns {any} */
function spoiled(value, salt, depth = 0) {
  if (typeof value === "boolean") return !value;
  if (typeof value === "number") return Number.isFinite(value) ? value + (value < 0 ? -salt : salt) : salt;
  if (typeof value === "bigint") return value + BigInt(salt);
  if (typeof value === "string") return salt + "#".repeat(value.length);
  if (depth > MAX_DEPTH) return value;
  const other = mapParts(value, (part) => spoiled(part, salt, depth + 1));
  if (kindOf(other) === "Array") other.push(other[0] ?? salt);
  else if (kindOf(other) === "Set") other.add(salt);
  else if (kindOf(other) === "Map") other.set(salt, salt);
  else if (kindOf(other) === "Object") other.spoiled = salt;
  return other;
}

/** @param {any} value @param {any[]} given */
function wrongResult(value, given) {
  // Other arguments get another fault, so a test that compares two calls still notices.
  const letters = [...JSON.stringify(described(given))];
  const salt = 1000 + letters.reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 8999, 0);
  const other = spoiled(value, salt);
  // Where there is no wrong value of the type, one of another type has to do.
  return other === value ? "spoiled" : other;
}

/**
 * It is usual to expect just some error. So only one that nobody meant to throw is made another.
 * @param {any} error
 * @param {Function} body
 */
function wrongError(error, body) {
  const isAnAccident = /^(Type|Reference)Error$/.test(error?.name) && !/\bthrow\b/.test(String(body));
  if (isAnAccident || /not implemented/i.test(error?.message)) throw new Error("spoiled");
  return "spoiled";
}

/** @param {number} number @param {any[]} given @param {() => any} body */
function withWrongResults(number, given, body) {
  hit(number);
  if (isInside) return body();
  isInside = true;
  try {
    const result = body();
    if (kindOf(result) !== "Promise") return wrongResult(result, given);
    return result.then(
      (/** @type {any} */ value) => wrongResult(value, given),
      (/** @type {any} */ error) => wrongError(error, body),
    );
  } catch (error) {
    return wrongError(error, body);
  } finally {
    isInside = false;
  }
}

// Comparing.

/** What a call on a copy of `this` and the arguments gives, and leaves in them. */
function outcome(/** @type {Function} */ version, /** @type {any[]} */ input) {
  const [owner, given] = copyOf(input);
  const call = () => version.apply(owner, given);
  try {
    const result = vm.runInNewContext("call()", { call }, { timeout: CALL_MILLISECONDS });
    return [described(result), described([owner, given])];
  } catch (/** @type {any} */ error) {
    slowCalls += Number(error?.code === "ERR_SCRIPT_EXECUTION_TIMEOUT");
    return [null, String(error?.name)];
  }
}

/** Each has one letter or digit changed, so that it keeps its form. @param {string} text */
function nearText(text) {
  const places = [...text.matchAll(/[a-z0-9]/gi)].map((found) => found.index);
  const step = Math.max(1, Math.floor(places.length / 4));
  return places
    .filter((_, index) => index % step === 0 || index === places.length - 1)
    .map((at) => {
      const other = String.fromCharCode(text.charCodeAt(at) + ("9zZ".includes(text[at]) ? -1 : 1));
      return text.slice(0, at) + other + text.slice(at + 1);
    });
}

/** Values that differ from it in one place. @param {any} value @param {any[]} hints @returns {any[]} */
function near(value, hints, depth = 0) {
  const hinted = hints.filter((hint) => typeof hint === typeof value);
  if (typeof value === "number") return [value + 1, value - 1, value * 2, value + 10, ...hinted];
  // A path that is changed could name a real file.
  if (typeof value === "string") return value.startsWith("/") ? [] : [...nearText(value), ...hinted];
  if (depth > MAX_DEPTH) return [];
  const byPart = partsOf(value).map(([key, part]) =>
    near(part, hints, depth + 1).map((other) => () => mapParts(value, (own, at) => (at === key ? other : own))),
  );
  const inTurns = Array.from({ length: MAX_NEIGHBOURS }, (_, turn) => byPart.map((makers) => makers[turn]));
  return inTurns
    .flat()
    .filter(Boolean)
    .slice(0, MAX_NEIGHBOURS)
    .map((make) => make());
}

/** @param {number} number @param {Function[]} versions @param {any[]} input @param {any[]} hints */
function compare(number, versions, input, hints) {
  if (isInside) return;
  const inputs = seen.get(number) ?? new Set();
  const key = JSON.stringify(described(input));
  if (inputs.has(key) || inputs.size >= MAX_INPUTS) return;
  seen.set(number, inputs.add(key));

  /** @param {any[]} tried @param {boolean} isOwn */
  function tryBoth(tried, isOwn) {
    const [before, after] = versions.map((version) => outcome(version, tried));
    const differs = JSON.stringify(before) !== JSON.stringify(after);
    const line = { input: described(tried), answer: after[0] ?? null, is_own: isOwn, differs };
    report(number, `${JSON.stringify(line)}\n`);
    return differs;
  }

  isInside = true;
  try {
    const neighbours = tryBoth(input, true) ? near(input, hints) : [];
    slowCalls = 0;
    for (const neighbour of neighbours) {
      if (slowCalls <= MAX_SLOW_CALLS) tryBoth(neighbour, false);
    }
  } finally {
    isInside = false;
  }
}

module.exports = { compare, doingNoWork: hit, hit, withWrongResults };
