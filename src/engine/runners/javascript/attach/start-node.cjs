// Starts node with this process's arguments, which attach.cjs has by now adapted.
const { spawnSync } = require("node:child_process");

const { status, signal, error } = spawnSync(process.execPath, process.argv.slice(2), { stdio: "inherit" });
if (error) throw error;
if (signal) process.kill(process.pid, signal);
process.exitCode = status ?? 1;
