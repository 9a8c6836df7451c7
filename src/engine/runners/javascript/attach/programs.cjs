// Tells which test program a node process is, from the file that it runs.
const path = require("node:path");

/** @type {Record<string, RegExp>} */
const RUNNERS = {
  vitest: /\/vitest\/(?:vitest\.mjs|dist\/cli\.js)$/,
  jest: /\/(?:jest(?:-cli)?\/bin\/jest\.js|(?:react-scripts|react-app-rewired|craco(?:\/dist)?)\/scripts\/test\.js)$/,
  mocha: /\/mocha\/bin\/_?mocha(?:\.c?js)?$/,
  playwright: /\/(?:playwright|@playwright\/test)\/cli\.js$/,
  node: /\/(?:start-node\.cjs|tsx\/dist\/cli\.m?js)$/,
};
/** First arguments with which a runner does something other than run the suite. @type {Record<string, string[]>} */
const OTHER_COMMANDS = { vitest: ["bench", "init", "list"], mocha: ["init"] };
const RUNS_NO_TEST = ["--clearCache", "--help", "--listTests", "--merge-reports", "--showConfig", "--version"];
const OTHER_PROGRAMS =
  /\/node_modules\/(?:@hapi\/)?(ava|borp|cypress|jasmine|karma|lab|qunit|tap|tape|uvu|vitest)\/(?!node_modules\/)/;
/** They judge the form or the size of code, and not what it does. */
const LINTERS =
  /\/node_modules\/(?:@biomejs\/biome|dprint|eslint|knip|oxfmt|oxlint|prettier|size-limit|(?:ts-)?standard|xo)\/(?!node_modules\/)/;
/** Options of node whose value is the next word. */
const NODE_VALUE_OPTION = new RegExp(
  "^(?:-[Cr]|--(?:conditions|disable-warning|env-file(?:-if-exists)?|import|(?:experimental-)?loader|require" +
    "|experimental-(?:config-file|default-type)|(?:experimental-)?test-isolation|test-coverage-[a-z]+" +
    "|test-(?:concurrency|global-setup|(?:name|skip)-pattern|reporter(?:-destination)?|rerun-failures|shard|timeout)))$",
);

/** Splits node's arguments. @param {string[]} words */
function optionsAndOperands(words) {
  const isOperand = (/** @type {string} */ word, /** @type {number} */ index) =>
    !word.startsWith("-") && !NODE_VALUE_OPTION.test(words[index - 1] ?? "");
  const first = words.findIndex(isOperand);
  return {
    options: words.filter((word, index) => !isOperand(word, index) && word !== "--"),
    operands: words.filter(isOperand),
    leading: first < 0 ? words : words.slice(0, first),
  };
}

/** @param {string} entry */
function vitestMajor(entry) {
  const folder = entry.replace(/(?:vitest\.mjs|dist\/cli\.js)$/, "");
  return Number.parseInt(require(path.join(folder, "package.json")).version, 10);
}

/** The runner that can take our reporter, if the process is one that is about to run tests.
 * @param {string} entry @param {string[]} words */
function runnerAt(entry, words) {
  const runner = Object.keys(RUNNERS).find((name) => RUNNERS[name].test(entry));
  if (!runner || OTHER_COMMANDS[runner]?.includes(words[0])) return undefined;
  if (words.some((word) => RUNS_NO_TEST.includes(word.split("=")[0]))) return undefined;
  if (runner === "playwright" && (words[0] !== "test" || words.includes("--list"))) return undefined;
  if (runner === "node" && !optionsAndOperands(words).leading.includes("--test")) return undefined;
  if (runner === "vitest" && vitestMajor(entry) === 0) return undefined;
  return runner;
}

/** A test program that only its output and exit status tell about. @param {string} entry */
function otherTestProgramAt(entry) {
  const program = OTHER_PROGRAMS.exec(entry)?.[1];
  const isSupported = program === "vitest" && (!RUNNERS.vitest.test(entry) || vitestMajor(entry) > 0);
  return isSupported ? undefined : program;
}

module.exports = { LINTERS, optionsAndOperands, otherTestProgramAt, runnerAt, vitestMajor };
