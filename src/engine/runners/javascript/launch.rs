//! Runs one command so that each runner which it starts reports to testloop.
//!
//! The files of `attach/` and the order go into a scratch folder. Its `node` comes first on PATH, and
//! its attach.cjs is preloaded through NODE_OPTIONS. Either alone can be lost, since a script may set
//! NODE_OPTIONS and a tool may start node by its full path, so each restores the other.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::Serialize;
use tempfile::TempDir;

use super::journal::Journal;
use super::order::Order;
use crate::base::process::{Command, Observer};
use crate::base::sys;
use crate::base::types::name_of;
use crate::base::types::{IoContext, Problem, Result};
use crate::engine::runners::events::{self, EventSummary};
use crate::engine::runners::{Invocation, Sink};

macro_rules! bundle {
    ($folder:literal to $place:literal: $($name:literal),* $(,)?) => {
        &[$((concat!($place, $name), include_str!(concat!($folder, "/", $name)))),*]
    };
}

/// Coverage tools pass over a folder of this name, and would otherwise measure our files too.
const UNMEASURED: &str = "node_modules";
const ATTACH: &[(&str, &str)] = bundle!("attach" to "":
    "arguments.cjs",
    "attach.cjs",
    "node",
    "programs.cjs",
    "start-node.cjs",
);
const REPORTERS: &[(&str, &str)] = bundle!("reporters" to "node_modules/":
    "events.cjs",
    "jest-filter.cjs",
    "jest-reporter.cjs",
    "mocha-reporter.cjs",
    "node-preload.cjs",
    "node-reporter.cjs",
    "playwright-reporter.cjs",
);
/// In `node_modules`, the setup file could not import the vitest that loads it.
const VITEST_REPORTERS: &[(&str, &str)] = bundle!("reporters" to "":
    "events.cjs",
    "vitest-common.mjs",
    "vitest-legacy-reporter.mjs",
    "vitest-reporter.mjs",
    "vitest-setup.mjs",
);
const VARIABLES: &[(&str, &str)] = &[
    ("CI", "true"),
    // The journal tells a script's steps by this, so it must not be inherited.
    ("npm_lifecycle_event", ""),
    // A package manager must neither install, nor edit package.json.
    ("COREPACK_ENABLE_AUTO_PIN", "0"),
    ("pnpm_config_verify_deps_before_run", "false"),
    // A task that is replayed from a cache runs no test.
    ("NX_DAEMON", "false"),
    ("NX_SKIP_NX_CACHE", "true"),
    ("TURBO_FORCE", "true"),
    ("TURBO_REMOTE_CACHE_READ_ONLY", "true"),
];
/// More output than this is not searched for a report.
const MAX_OUTPUT_BYTES: usize = 64 << 20;

/// A command that is ready to run.
pub struct Launch<'a> {
    invocation: &'a Invocation<'a>,
    scratch: TempDir,
}

pub struct Launched {
    pub summary: EventSummary,
    pub journal: Journal,
}

#[derive(Serialize)]
struct OrderFile<'a> {
    events: PathBuf,
    folder: &'a Path,
    root: &'a Path,
    reporters: PathBuf,
    vitest_reporters: PathBuf,
    #[serde(flatten)]
    order: &'a Order,
}

impl<'a> Launch<'a> {
    pub fn prepare(invocation: &'a Invocation<'a>, order: &Order) -> Result<Self> {
        let beside = &invocation.log.with_file_name(UNMEASURED);
        std::fs::create_dir_all(beside).doing("create", beside)?;
        let launch = Self {
            invocation,
            scratch: TempDir::with_prefix_in("attach-", beside).doing("write in", beside)?,
        };
        let order = OrderFile {
            events: events::path(invocation),
            folder: &invocation.suite.folder,
            root: invocation.workspace.root(),
            reporters: invocation.install(REPORTERS)?.join(UNMEASURED),
            vitest_reporters: invocation.install(VITEST_REPORTERS)?,
            order,
        };
        let order = serde_json::to_string(&order).map_err(Problem::internal)?;
        let preload = format!("{}\n", launch.preload_option());
        let generated = [("order.json", order.as_str()), ("preload-option", &preload)];
        for (name, content) in ATTACH.iter().copied().chain(generated) {
            let path = launch.file(name);
            std::fs::write(&path, content).doing("write", &path)?;
        }
        let shim = launch.file("node");
        std::fs::set_permissions(&shim, sys::permissions(0o755)).doing("write", &shim)?;
        Ok(launch)
    }

    /// Holds what the command printed, once it has run.
    pub fn output_file(&self) -> PathBuf {
        self.file("output")
    }

    /// Where the command may write a report.
    pub fn report_file(&self) -> PathBuf {
        self.file("report.xml")
    }

    pub fn run(
        &self,
        argv: Vec<String>,
        folder: &Path,
        deadline: Instant,
        sink: &mut dyn Sink,
    ) -> Result<Launched> {
        let mut command = self.invocation.command(argv);
        command.cwd = folder.to_owned();
        command.timeout = deadline.saturating_duration_since(Instant::now());
        self.set_variables(&mut command);
        let path = self.output_file();
        let mut output = OutputCopy {
            file: File::create(&path).doing("create", &path)?,
            room: MAX_OUTPUT_BYTES,
        };
        let summary = events::follow_with_output(self.invocation, &command, sink, &mut output)?;
        if output.room == 0 {
            std::fs::remove_file(&path).doing("remove", &path)?;
        }
        Ok(Launched {
            summary,
            journal: Journal::read(&self.file("journal")),
        })
    }

    fn set_variables(&self, command: &mut Command) {
        let configured = &self.invocation.suite.config.env;
        for (name, value) in VARIABLES {
            if !configured.contains_key(*name) {
                command.set_env(name, value);
            }
        }
        if !self.invocation.switches.update_snapshots {
            command.set_env("UPDATE_SNAPSHOT", "none");
        }
        command.set_env("TESTLOOP_REPORT", self.report_file());
        command.set_env("TURBO_CACHE_DIR", self.file("turbo"));

        let mut path = self.scratch.path().as_os_str().to_owned();
        path.push(":");
        path.push(self.invocation.suite.variable("PATH").unwrap_or_default());
        command.set_env("PATH", path);

        let program = command.argv.first().cloned().unwrap_or_default();
        if name_of(&program) == "node" && program != "node" {
            command.set_env("TESTLOOP_NODE", &program);
            command.argv[0] = "node".to_owned();
        }
        if program == "pnpm" {
            // Its stand-alone builds embed a node that cannot preload. The shim sets the option.
            return;
        }
        let mut options = self
            .invocation
            .suite
            .variable("NODE_OPTIONS")
            .unwrap_or_default();
        options.push(format!(" {}", self.preload_option()));
        command.set_env("NODE_OPTIONS", options);
    }

    fn preload_option(&self) -> String {
        let path = self.file("attach.cjs").display().to_string();
        let escaped = path.replace('\\', "\\\\").replace('"', "\\\"");
        format!("--require \"{escaped}\"")
    }

    fn file(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }
}

/// The log keeps only both ends of long output, and a report needs all of it.
struct OutputCopy {
    file: File,
    /// Zero once any output has been lost.
    room: usize,
}

impl Observer for OutputCopy {
    fn output(&mut self, bytes: &[u8]) {
        self.room = self.room.saturating_sub(bytes.len());
        if self.room > 0 && self.file.write_all(bytes).is_err() {
            self.room = 0;
        }
    }
}
