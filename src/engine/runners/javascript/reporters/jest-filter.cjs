// Narrows the files that jest has found. A path given as an argument would widen a script's own instead.
const { fileSelector, readOrder } = require("./events.cjs");

/** @param {string[]} files */
module.exports = function filter(files) {
  const kept = files.filter(fileSelector(readOrder()));
  // Version 30 looks for each path, and earlier ones for an object that holds it.
  return { filtered: kept.flatMap((file) => [file, { test: file }]) };
};
