#!/usr/bin/env node
// Runs the testloop binary from this platform's package, and ends as the binary ends.
"use strict";

const { spawn } = require("node:child_process");
const { readFileSync, writeSync } = require("node:fs");
const { constants } = require("node:os");
const { join } = require("node:path");
const { isatty } = require("node:tty");

/** testloop's exit code for an error. Node's usual 1 would read as a red verdict. */
const EXIT_ERROR = 3;
/** @type {NodeJS.Signals[]} */
const FORWARDED_SIGNALS = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM"];
/** @type {NodeJS.Signals[]} */
const KEYBOARD_SIGNALS = ["SIGINT", "SIGQUIT"];

/**
 * @param {string} message
 * @returns {never}
 */
function fail(message) {
  writeSync(2, `testloop: ${message}\n`);
  process.exit(EXIT_ERROR);
}

/** @returns {string} The path of the binary. */
function findBinary() {
  if (process.platform === "win32") {
    fail("Windows is not supported. Install and run testloop inside WSL.");
  }
  /** @type {{ name: string, version: string, optionalDependencies: Record<string, string> }} */
  const launcher = JSON.parse(readFileSync(join(__dirname, "package.json"), "utf8"));
  const platform = `${process.platform}-${process.arch}`;
  const name = `${launcher.name}-${platform}`;
  if (!(name in launcher.optionalDependencies)) {
    fail(`there is no prebuilt binary for ${platform}. Build testloop from source, with cargo.`);
  }
  try {
    return require.resolve(`${name}/bin/testloop`);
  } catch {
    return fail(
      `the package ${name} ${launcher.version}, which holds the binary, is not installed.\n` +
        `Install ${launcher.name} again, without --omit=optional. ` +
        "If you install from files, name both tarballs in one command.\n" +
        "On a Linux without glibc, such as Alpine, build testloop from source, with cargo.",
    );
  }
}

/** @param {NodeJS.Signals} signal */
function forward(signal) {
  // A terminal signals the binary too, and a second Ctrl-C would cut its clean-up short.
  const inTerminal = isatty(0) || isatty(1);
  if (inTerminal && KEYBOARD_SIGNALS.includes(signal)) return;
  child.kill(signal);
}

/**
 * Dies of the signal that ended the binary, so that the caller sees the same cause.
 * @param {NodeJS.Signals} signal
 */
function dieOf(signal) {
  // Node ignores some signals. For those, this is the code that a shell would give.
  process.exitCode = 128 + constants.signals[signal];
  // This one would start Node's debugger.
  if (signal === "SIGUSR1") return;
  process.removeAllListeners(signal);
  process.kill(process.pid, signal);
}

const binary = findBinary();
// Before the binary starts, so that no signal can end the launcher and leave the binary running.
for (const signal of FORWARDED_SIGNALS) {
  process.on(signal, forward);
}
const child = spawn(binary, process.argv.slice(2), { stdio: "inherit" });
child.on("error", (error) => fail(`cannot run ${binary}: ${error.message}`));
child.on("exit", (code, signal) => {
  if (signal) dieOf(signal);
  else process.exitCode = code ?? EXIT_ERROR;
});
