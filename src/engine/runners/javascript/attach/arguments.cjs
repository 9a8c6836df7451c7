// The arguments that make each runner load our reporter and run a selection.
const fs = require("node:fs");
const path = require("node:path");
const { optionsAndOperands, vitestMajor } = require("./programs.cjs");

/** What order.rs asks for. Its fields are described there.
 * @typedef {{events: string, folder: string, root: string, reporters: string, vitest_reporters: string,
 *   only_runner: string | null, paths: string[], files: string[], node_files: string[], named_files: string[], excluded: string[],
 *   ids: string[], keyword: string | null, name_pattern: string | null, title_pattern: string | null,
 *   is_narrowed: boolean, lists: boolean, is_serial: boolean, fail_fast: boolean, update_snapshots: boolean,
 *   skips_linters: boolean, skips_other_programs: boolean}} Order */

/** Removes options. Those in `withValues` take the next word too, unless it is an option.
 * @param {string[]} words @param {string[]} flags @param {string[]} [withValues] */
function without(words, flags, withValues = []) {
  return words.filter((word, index) => {
    const isValue = withValues.includes(words[index - 1]) && !word.startsWith("-");
    return !isValue && ![...flags, ...withValues].includes(word.split("=")[0]);
  });
}

/** @param {string[]} words @param {...string} names */
function has(words, ...names) {
  return words.some((word) => names.includes(word.split("=")[0]));
}

/** The values that an option is given. @param {string[]} words @param {...string} names */
function valuesOf(words, ...names) {
  return words.flatMap((word, index) => {
    const name = word.split("=")[0];
    if (!names.includes(name)) return [];
    return name === word ? words.slice(index + 1, index + 2) : [word.slice(name.length + 1)];
  });
}

/** What follows `--` is not read as options.
 * @param {string[]} words @param {(string | false | null)[]} options Those that are false are left out. */
function withOptions(words, options) {
  const end = words.includes("--") ? words.indexOf("--") : words.length;
  const added = /** @type {string[]} */ (options.filter(Boolean));
  return [...words.slice(0, end), ...added, ...words.slice(end)];
}

/** @param {string} file @param {string} folder */
function isWithin(file, folder) {
  return file === folder || file.startsWith(folder.endsWith("/") ? folder : `${folder}/`);
}

/** Replaces a script's own file filters, which a runner would join to ours with "or", by the selected
 * files that pass them. A word that follows an option may be its value, and so it stays.
 * @param {string[]} words @param {Order} order @param {(file: string, filter: string) => boolean} passes */
function intersected(words, order, passes) {
  const isFilter = (/** @type {string} */ word, /** @type {number} */ index) =>
    !word.startsWith("-") && !/^-[^=]*$/.test(words[index - 1] ?? "");
  const filters = words.filter(isFilter);
  if (order.paths.length === 0 || filters.length === 0) return { rest: words, paths: order.paths };
  const paths = order.files.filter((file) => filters.some((filter) => passes(file, filter)));
  // A filter that stayed may hold the selected files, so the runner still starts.
  const matchesNothing = path.join(order.folder, ".testloop", "no-file");
  return { rest: words.filter((word, index) => !isFilter(word, index)), paths: paths.length > 0 ? paths : [matchesNothing] };
}

/** @param {string[]} words @param {Order} order @param {string} entry */
function vitest(words, order, entry) {
  const flags = ["--allowOnly", "--passWithNoTests", "--run", "--ui", "--update", "--watch", "-u", "-w"];
  if (order.is_narrowed) flags.push("--coverage", "--coverage.enabled");
  const isMode = (/** @type {string} */ word, /** @type {number} */ index) =>
    ["run", "watch", "dev"].includes(word) && (word === "run" || index === 0);
  const own = without(words, flags, ["--bail", "--changed", "--retry"]).filter((word, index) => !isMode(word, index));
  const passes = (/** @type {string} */ file, /** @type {string} */ filter) =>
    isWithin(file, path.resolve(filter)) || file.toLowerCase().includes(filter.replace(/^\.\//, "").toLowerCase());
  const { rest, paths } = intersected(own, order, passes);
  const isCurrent = vitestMajor(entry) >= 3;
  const excluded = order.excluded.map((folder) => path.relative(process.cwd(), folder));
  return withOptions([...paths, ...rest], [
    "--run",
    "--no-changed",
    "--allowOnly=false",
    "--retry=0",
    `--bail=${Number(order.fail_fast)}`,
    "--passWithNoTests",
    isCurrent && !has(own, "--includeTaskLocation") && "--includeTaskLocation",
    "--reporter=dot",
    `--reporter=${path.join(order.vitest_reporters, isCurrent ? "vitest-reporter.mjs" : "vitest-legacy-reporter.mjs")}`,
    ...excluded.map((folder) => `--exclude=${folder.replace(/[^\w/.-]/g, "\\$&")}/**`),
    order.name_pattern && !has(own, "-t", "--testNamePattern") && `--testNamePattern=${order.name_pattern}`,
    order.is_narrowed && "--coverage.enabled=false",
    order.is_serial && !has(own, "--no-file-parallelism") && "--no-file-parallelism",
    order.update_snapshots && "--update",
  ]);
}

/** @param {string[]} words @param {Order} order */
function jest(words, order) {
  const flags = ["--ci", "--lastCommit", "--onlyChanged", "--onlyFailures", "--passWithNoTests", "-f", "-o"];
  flags.push("--updateSnapshot", "--watch", "--watchAll", "-u");
  const withValues = ["--changedSince", ...(order.is_serial ? ["--maxWorkers", "-w"] : [])];
  const isBail = (/** @type {string} */ word, /** @type {number} */ index) =>
    /^(?:--bail|-b)(?:=|$)/.test(word) || (/^\d+$/.test(word) && ["--bail", "-b"].includes(words[index - 1]));
  const own = without(words.filter((word, index) => !isBail(word, index)), flags, withValues);
  const filtersFiles = (order.paths.length > 0 || order.excluded.length > 0) && !has(own, "--filter");
  return withOptions(own, [
    "--reporters=default",
    `--reporters=${path.join(order.reporters, "jest-reporter.cjs")}`,
    "--all",
    order.update_snapshots ? "--ci=false" : "--ci",
    order.update_snapshots && "--updateSnapshot",
    `--bail=${Number(order.fail_fast)}`,
    "--passWithNoTests",
    "--testLocationInResults",
    "--colors=false",
    filtersFiles && `--filter=${path.join(order.reporters, "jest-filter.cjs")}`,
    order.name_pattern && !has(own, "-t", "--testNamePattern") && `--testNamePattern=${order.name_pattern}`,
    order.is_narrowed && "--coverage=false",
    order.is_serial && "--runInBand",
  ]);
}

/** Its reporter makes the selection. @param {string[]} words @param {Order} order */
function mocha(words, order) {
  // mocha takes one reporter, so ours starts the script's own, whose output a later step may read.
  process.env.TESTLOOP_MOCHA_REPORTER = valuesOf(words, "--reporter", "-R").pop() ?? "dot";
  const runsInOneProcess = order.is_narrowed || order.is_serial;
  const flags = ["--bail", "--forbid-only", "--watch", "-b", "-w", ...(runsInOneProcess ? ["--parallel", "-p"] : [])];
  return withOptions(without(words, flags, ["--reporter", "-R"]), [
    `--reporter=${path.join(order.reporters, "mocha-reporter.cjs")}`,
    "--forbid-only",
    "--no-watch",
    order.fail_fast ? "--bail" : "--no-bail",
    runsInOneProcess && "--no-parallel",
  ]);
}

/** @param {string[]} words @param {Order} order */
function playwright(words, order) {
  const flags = ["--last-failed", "--ui", "--update-snapshots", "-u", "-x"];
  const own = without(words.slice(1), flags, ["--max-failures", "--only-changed", "--reporter", "--retries"]);
  const { rest, paths } = intersected(own, order, (file, filter) => new RegExp(filter, "i").test(file));
  const patterns = paths.map((file) => `^${file.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}(?:/|$)`);
  // It matches a name with the project and the file before it, and tags after it.
  const names = order.name_pattern?.replace(/^\^/, "").replace(/\$$/, "");
  return withOptions(["test", ...patterns, ...rest], [
    `--reporter=dot,${path.join(order.reporters, "playwright-reporter.cjs")}`,
    "--retries=0",
    "--forbid-only",
    "--pass-with-no-tests",
    `--max-failures=${Number(order.fail_fast)}`,
    order.lists ? "--list" : Boolean(names) && !has(own, "-g", "--grep") && `--grep=${names}`,
    order.is_serial && "--workers=1",
    order.update_snapshots && "--update-snapshots",
  ]);
}

/** The selected files that node's operands, or with none its own search, would find.
 * @param {string[]} operands @param {Order} order */
function nodeFiles(operands, order) {
  // Versions that have no glob function take no glob as an operand either.
  const expand = /** @type {any} */ (fs).globSync ?? ((/** @type {string} */ operand) => [operand]);
  const expanded = operands.flatMap((operand) => (fs.existsSync(operand) ? [operand] : expand(operand)));
  const places = (operands.length > 0 ? expanded : ["."]).map((place) => path.resolve(place));
  const named = new Set(places);
  return [
    ...new Set([
      ...order.files.filter((file) => named.has(file)),
      ...order.node_files.filter((file) => places.some((place) => isWithin(file, place))),
      ...order.named_files,
    ]),
  ].sort();
}

/** @param {string[]} words @param {Order} order */
function node(words, order) {
  const flags = ["--test-only", "--test-update-snapshots", "--watch"];
  const withValues = ["--test-rerun-failures"];
  // A later step may read what the script's own reporters write. Several need a destination each.
  const hasOwnReporter = has(words, "--test-reporter");
  const lacksDestination = hasOwnReporter && !has(words, "--test-reporter-destination");
  if (order.is_narrowed) withValues.push(...["lines", "branches", "functions"].map((kind) => `--test-coverage-${kind}`));
  const { options, operands } = optionsAndOperands(without(words, flags, withValues));
  const choosesFiles = order.paths.length > 0;
  const files = choosesFiles ? nodeFiles(operands, order).map((file) => `./${path.relative(".", file)}`) : operands;
  if (choosesFiles && files.length === 0) return undefined;
  const hasSnapshots = Number.parseInt(process.versions.node, 10) >= 22;
  return withOptions(options, [
    `--require=${path.join(order.reporters, "node-preload.cjs")}`,
    `--test-reporter=${path.join(order.reporters, "node-reporter.cjs")}`,
    lacksDestination && "--test-reporter-destination=stdout",
    hasOwnReporter && "--test-reporter-destination=/dev/null",
    order.title_pattern && `--test-name-pattern=${order.title_pattern}`,
    order.is_serial && "--test-concurrency=1",
    order.update_snapshots && hasSnapshots && "--test-update-snapshots",
    ...files,
  ]);
}

/** @type {Record<string, (words: string[], order: Order, entry: string) => string[] | undefined>} */
const ADAPTERS = { jest, mocha, node, playwright, vitest };

/** Undefined when this start of the runner has nothing to run.
 * @param {string} runner @param {string[]} words @param {Order} order @param {string} entry */
function adapt(runner, words, order, entry) {
  if (order.only_runner && order.only_runner !== runner) return undefined;
  // In a workspace, each package's runner is started in that package's folder.
  const here = process.cwd();
  const isAnotherPackage =
    here !== order.folder &&
    isWithin(here, order.folder) &&
    order.paths.length > 0 &&
    !order.paths.some((selected) => isWithin(selected, here) || isWithin(here, selected));
  return isAnotherPackage ? undefined : ADAPTERS[runner](words, order, entry);
}

module.exports = { adapt };
