// Starts node with this process's arguments, which attach.cjs has by now adapted.
// It is not named as a test, since `node --test` searches the folder that it is installed in.
const { spawnSync } = require("node:child_process");

const { status, signal, error } = spawnSync(process.execPath, process.argv.slice(2), { stdio: "inherit" });
if (error) throw error;
if (signal) process.kill(process.pid, signal);
process.exitCode = status ?? 1;
