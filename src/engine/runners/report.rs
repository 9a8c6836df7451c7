//! The base for runners that write their results to report files.
//!
//! A command writes either to a fresh path that it is given, or to paths of its own that a glob
//! matches. In the second case a report of an earlier run may still lie there, so each match is
//! stamped before the command starts, and only those that are new or rewritten are read afterwards.
//! A command that ends with no such report has proven nothing, and gets a problem that says so.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::{FilteredSink, Invocation, InvocationOutcome, Sink, with_last_output};
use crate::analysis::formats::ReportReader;
use crate::base::process::{Ending, Observer};
use crate::base::types::{IoContext, Problem, ProblemCode, Result, digest};
use crate::base::workspace::Stamp;
use crate::base::workspace::config::glob_set;

/// Holds the fresh path, for a command that reads it from its environment.
const REPORT_VARIABLE: &str = "TESTLOOP_REPORT";
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(50);

type Stamps = BTreeMap<PathBuf, Stamp>;

/// Runs the commands of one invocation, under one deadline, and reads what each reported.
pub struct ReportCollector<'a> {
    invocation: &'a Invocation<'a>,
    /// From the suite's folder.
    glob: Option<&'a str>,
    deadline: Instant,
    _lock: Option<File>,
}

impl<'a> ReportCollector<'a> {
    /// Waits for any other run that writes to `glob`. With no glob, only the fresh path is read.
    pub fn new(invocation: &'a Invocation<'a>, glob: Option<&'a str>) -> Result<Self> {
        let lock = glob
            .map(|glob| lock_reports(invocation, glob))
            .transpose()?;
        Ok(Self {
            invocation,
            glob,
            deadline: Instant::now() + invocation.timeout,
            _lock: lock,
        })
    }

    /// A path that holds no file yet, for a command that can be told where to write.
    pub fn fresh_path(&self) -> PathBuf {
        self.invocation.side_file("report")
    }

    /// Runs one command, and hands over all of its cases.
    pub fn run(&self, argv: Vec<String>, sink: &mut dyn Sink) -> Result<InvocationOutcome> {
        let fresh_path = self.fresh_path();
        let (mut outcome, mut reports) = self.execute(argv, &mut ())?;
        if reports.is_empty() && fresh_path.exists() {
            reports.push(fresh_path.clone());
        }

        outcome.problems = self.read(&reports, sink)?;
        // All of it is in the store now, and a report has no cap on its size.
        let _ = std::fs::remove_file(&fresh_path);
        outcome.closed = !reports.is_empty();
        if reports.is_empty() && outcome.ended_by_itself() {
            let problem = self.missing_report(&outcome)?;
            outcome.problems.push(problem);
        }
        Ok(outcome)
    }

    /// Runs one command, and returns the matches of the glob that it wrote, unread.
    pub fn execute(
        &self,
        argv: Vec<String>,
        observer: &mut dyn Observer,
    ) -> Result<(InvocationOutcome, Vec<PathBuf>)> {
        let mut command = self.invocation.command(argv);
        command.timeout = self.deadline.saturating_duration_since(Instant::now());
        command.set_env(REPORT_VARIABLE, self.fresh_path());

        let old_reports = self.matching_reports()?;
        wait_until_a_rewrite_would_show(&old_reports);
        let mut outcome = InvocationOutcome::new(self.invocation.execute(&command, observer)?);
        let reports = self.reports_written_since(&old_reports)?;
        outcome.wrote.paths = reports
            .iter()
            .chain(old_reports.keys())
            .filter_map(|path| self.invocation.workspace.relative(path))
            .collect();
        Ok((outcome, reports))
    }

    /// Runs commands in turn, and hands over only the cases that the invocation selects.
    pub fn run_selected(
        &self,
        commands: Vec<Vec<String>>,
        sink: &mut dyn Sink,
    ) -> Result<InvocationOutcome> {
        let mut sink = FilteredSink::new(self.invocation, sink);
        let mut outcome = InvocationOutcome::empty();
        for argv in commands {
            let latest = self.run(argv, &mut sink)?;
            outcome.closed &= latest.closed;
            outcome.problems.extend(latest.problems);
            outcome.wrote.paths.extend(latest.wrote.paths);
            if latest.finished.ending != Ending::Exited(0) {
                outcome.finished = latest.finished;
            }
            if outcome.finished.ending.exit_code().is_none() {
                break;
            }
        }
        outcome.red_outside_selection = sink.dropped_red;
        Ok(outcome)
    }

    /// Returns what is wrong with the reports.
    fn read(&self, reports: &[PathBuf], sink: &mut dyn Sink) -> Result<Vec<Problem>> {
        let mut take = |trial| {
            sink.trial(trial);
            sink.flush()
        };
        let mut reader = ReportReader::new(self.invocation.places(), &mut take);
        let mut problems = Vec::new();
        for path in reports {
            tracing::debug!("reading the report {}", path.display());
            problems.extend(reader.read(path)?);
        }
        Ok(problems)
    }

    fn matching_reports(&self) -> Result<Stamps> {
        let Some(glob) = self.glob else {
            return Ok(Stamps::new());
        };
        Ok(paths_matching(&self.invocation.suite.folder, glob)?
            .into_iter()
            .filter(|path| path.is_file())
            .filter_map(|path| Stamp::of_path(&path).map(|stamp| (path, stamp)))
            .collect())
    }

    fn reports_written_since(&self, old_reports: &Stamps) -> Result<Vec<PathBuf>> {
        let mut reports = self.matching_reports()?;
        reports.retain(|path, stamp| {
            old_reports
                .get(path)
                .is_none_or(|old| stamp.was_rewritten_since(old))
        });
        Ok(reports.into_keys().collect())
    }

    fn missing_report(&self, outcome: &InvocationOutcome) -> Result<Problem> {
        let place = match self.glob {
            Some(glob) => format!("`{glob}`"),
            None => format!("${REPORT_VARIABLE}"),
        };
        let ending = outcome.finished.ending;
        let mut cause = format!("the command {ending} and wrote no report at {place}");
        if !self.matching_reports()?.is_empty() {
            cause += " (what is there is from an earlier run)";
        }
        Ok(Problem::new(
            ProblemCode::ReportMissing,
            with_last_output(&cause, &outcome.finished),
            "Make the command write its report on every run, or correct `report` in testloop.toml.",
        ))
    }
}

/// Two runs that share report files would read each other's, so they take turns. A job that is
/// stopped gives up waiting, and then starts no command.
pub fn lock_reports(invocation: &Invocation, glob: &str) -> Result<File> {
    let reports = invocation.suite.folder.join(glob);
    let name = format!(
        "report-{}.lock",
        digest([reports.as_os_str().as_encoded_bytes()])
    );
    // A checkout has no state yet.
    let state = invocation.workspace.state_dir();
    std::fs::create_dir_all(&state).doing("create", &state)?;
    let path = state.join(name);
    let lock = File::create(&path).doing("create", &path)?;
    while matches!(lock.try_lock(), Err(TryLockError::WouldBlock))
        && invocation.stop.reason().is_none()
    {
        std::thread::sleep(LOCK_POLL_INTERVAL);
    }
    Ok(lock)
}

/// File times are coarse, so a report that is rewritten at once could keep its stamp.
fn wait_until_a_rewrite_would_show(reports: &Stamps) {
    let now = jiff::Timestamp::now();
    let waits = reports.values().map(|stamp| stamp.time_to_settle(now));
    std::thread::sleep(waits.max().unwrap_or_default());
}

/// Ignored files are included, as reports usually are. The walk starts below the glob's leading
/// plain folders, and goes no deeper than the glob can match.
fn paths_matching(folder: &Path, glob: &str) -> Result<Vec<PathBuf>> {
    let parts: Vec<_> = glob.split('/').collect();
    let Some(first_wildcard) = parts
        .iter()
        .position(|part| part.contains(['*', '?', '[', '{']))
    else {
        return Ok(vec![folder.join(glob)]);
    };
    let (plain_parts, wild_parts) = parts.split_at(first_wildcard);
    let base = folder.join(plain_parts.join("/"));
    let pattern = wild_parts.join("/");
    let depth = (!pattern.contains("**")).then_some(wild_parts.len());
    let matcher = glob_set("report", &[pattern])?;
    Ok(ignore::WalkBuilder::new(&base)
        .standard_filters(false)
        .max_depth(depth)
        .filter_entry(|entry| entry.file_name() != ".git" && entry.file_name() != ".testloop")
        .build()
        .flatten()
        .map(ignore::DirEntry::into_path)
        .filter(|path| {
            path.strip_prefix(&base)
                .is_ok_and(|path| matcher.is_match(path))
        })
        .collect())
}
