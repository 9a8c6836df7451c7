//! Any program that writes JUnit XML. An id is `CLASSNAME::NAME`.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Closing, Listing, Runner, Sink, Start, with_last_output};
use crate::formats::{Places, ReportReader};
use crate::model::{IoContext, Problem, Result, digest};
use crate::process::{self, Ending};
use crate::workspace::Stamp;
use crate::workspace::config::{SuiteConfig, bad_key, glob_set};

/// Names a fresh path on each start, for a command that can be told where to write.
const REPORT_VARIABLE: &str = "TESTLOOP_REPORT";

pub struct AnyCommand;

impl Runner for AnyCommand {
    fn name(&self) -> &'static str {
        "command"
    }

    fn validate(&self, name: &str, config: &SuiteConfig) -> Result<()> {
        match config.command {
            Some(_) => Ok(()),
            None => Err(bad_key(
                &format!("suites.{name}.command"),
                "is missing",
                "The command runner needs one, as in `command = [\"make\", \"test\"]`.",
            )),
        }
    }

    fn default_command(&self, _folder: &Path) -> Vec<String> {
        Vec::new()
    }

    fn test_extensions(&self) -> &'static [&'static str] {
        &[]
    }

    fn list(&self, _start: &Start, _wanted: &[&str]) -> Result<Listing> {
        Ok(Listing::default())
    }

    fn run(&self, start: &Start, sink: &mut dyn Sink) -> Result<Closing> {
        let fresh_path = start.scratch_file("xml");
        let mut command = start.command(start.suite.command.clone());
        command.set_env(REPORT_VARIABLE, &fresh_path);
        let _turn = take_turn(start)?;
        let before = matching_reports(start)?;
        // Wait until a rewrite of any old report is sure to show in its stamp.
        let now = jiff::Timestamp::now();
        std::thread::sleep(
            before.values().map(|stamp| stamp.time_to_settle(now)).max().unwrap_or_default(),
        );

        let mut closing = Closing::new(process::run(&command, &start.log, start.stop, &mut ())?);
        let mut reports = matching_reports(start)?;
        reports.retain(|path, stamp| {
            before.get(path).is_none_or(|old| stamp.was_rewritten_since(old))
        });
        let mut reports: Vec<_> = reports.into_keys().collect();
        closing.wrote.paths = reports
            .iter()
            .chain(before.keys())
            .filter_map(|path| start.workspace.relative(path))
            .collect();
        if reports.is_empty() && fresh_path.exists() {
            reports.push(fresh_path.clone());
        }

        let mut reader = ReportReader::new(Places::new(start.workspace, &start.suite.folder));
        for path in &reports {
            let problem = reader.read(path, &mut |trial| {
                sink.trial(trial);
                sink.flush()
            })?;
            closing.problems.extend(problem);
        }
        // All of it is in the store now, and a report has no cap on its size.
        let _ = std::fs::remove_file(&fresh_path);
        closing.closed = !reports.is_empty();
        if reports.is_empty()
            && matches!(closing.finished.ending, Ending::Exited(_) | Ending::Signalled(_))
        {
            closing.problems.push(no_report(start, &closing, before.len()));
        }
        Ok(closing)
    }
}

/// Two runs that share report files would read each other's, so they take turns.
fn take_turn(start: &Start) -> Result<Option<File>> {
    let Some(pattern) = &start.suite.config.report else {
        return Ok(None);
    };
    let reports = start.suite.folder.join(pattern);
    let name = format!("report-{}.lock", digest([reports.as_os_str().as_encoded_bytes()]));
    let path = start.workspace.state_dir().join(name);
    let lock = File::create(&path).doing("create", &path)?;
    while matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) && start.stop.reason().is_none()
    {
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(Some(lock))
}

/// The files that the suite's `report` glob matches now. They are usually ignored by git.
fn matching_reports(start: &Start) -> Result<BTreeMap<PathBuf, Stamp>> {
    let Some(pattern) = &start.suite.config.report else {
        return Ok(BTreeMap::new());
    };
    let parts: Vec<_> = pattern.split('/').collect();
    let fixed = parts.iter().take_while(|part| !part.contains(['*', '?', '[', '{'])).count();
    let base = start.suite.folder.join(parts[..fixed].join("/"));
    let paths = if fixed == parts.len() {
        vec![base]
    } else {
        let rest = parts[fixed..].join("/");
        let depth = (!rest.contains("**")).then_some(parts.len() - fixed);
        let glob = glob_set("report", &[rest])?;
        let mut walker = ignore::WalkBuilder::new(&base);
        walker.standard_filters(false).max_depth(depth);
        walker
            .filter_entry(|entry| entry.file_name() != ".git" && entry.file_name() != ".testloop");
        let paths = walker.build().flatten().map(ignore::DirEntry::into_path);
        paths
            .filter(|path| path.strip_prefix(&base).is_ok_and(|path| glob.is_match(path)))
            .collect()
    };
    let files = paths.into_iter().filter(|path| path.is_file());
    Ok(files.filter_map(|path| Stamp::of_path(&path).map(|stamp| (path, stamp))).collect())
}

fn no_report(start: &Start, closing: &Closing, old_reports: usize) -> Problem {
    let place = match &start.suite.config.report {
        Some(pattern) => format!("`{pattern}`"),
        None => format!("${REPORT_VARIABLE}"),
    };
    let old = if old_reports > 0 { " (what is there is from an earlier run)" } else { "" };
    let cause =
        format!("the command {} and wrote no report at {place}{old}", closing.finished.ending);
    Problem::new(
        "report-missing",
        with_last_output(&cause, &closing.finished),
        "Make the command write JUnit XML on every run, or correct `report` in testloop.toml.",
    )
}
