//! Any program that writes a report in a known format.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::{Closing, Folder, Listing, Runner, Sink, Start, Wanted, with_last_output};
use crate::formats::ReportReader;
use crate::model::{IoContext, Problem, Result, digest, split_case_id};
use crate::process::{self, Ending};
use crate::workspace::Stamp;
use crate::workspace::config::{SuiteConfig, bad_key, glob_set};

/// Names a fresh path on each start, for a command that can be told where to write.
const REPORT_VARIABLE: &str = "TESTLOOP_REPORT";

const ALL_IDS: &str = "{ids}";
const PLACEHOLDERS: &[&str] = &["{id}", "{class}", "{name}"];

pub struct AnyCommand;

impl Runner for AnyCommand {
    fn name(&self) -> &'static str {
        "command"
    }

    fn validate(&self, name: &str, config: &SuiteConfig) -> Result<()> {
        let refuse =
            |key, cause, remedy| Err(bad_key(&format!("suites.{name}.{key}"), cause, remedy));
        let Some(rerun) = &config.rerun else {
            return match config.command {
                Some(_) => Ok(()),
                None => refuse(
                    "command",
                    "is missing",
                    "The command runner needs one, as in `command = [\"make\", \"test\"]`.",
                ),
            };
        };
        let has_placeholder = |word: &String| {
            word == ALL_IDS
                || PLACEHOLDERS
                    .iter()
                    .any(|placeholder| word.contains(placeholder))
        };
        if rerun.first().is_none_or(has_placeholder) || !rerun.iter().any(has_placeholder) {
            refuse(
                "rerun",
                "is not a program with a placeholder",
                "Put {ids}, {id}, {class} or {name} in its arguments.",
            )
        } else if rerun.windows(2).any(|pair| {
            pair[0].starts_with('-')
                && pair[0].ends_with('c')
                && rerun[0].ends_with("sh")
                && has_placeholder(&pair[1])
        }) {
            refuse(
                "rerun",
                "puts a test's name into shell text",
                "Pass it as an argument: [\"sh\", \"-c\", \"run \\\"$1\\\"\", \"sh\", \"{id}\"].",
            )
        } else {
            self.validate(
                name,
                &SuiteConfig {
                    rerun: None,
                    ..config.clone()
                },
            )
        }
    }

    fn default_command(&self, _folder: &Folder) -> Vec<String> {
        Vec::new()
    }

    fn test_extensions(&self) -> &'static [&'static str] {
        &[]
    }

    fn list(&self, _start: &Start, _wanted: &[&str]) -> Result<Listing> {
        Ok(Listing::default())
    }

    fn run(&self, start: &Start, sink: &mut dyn Sink) -> Result<Closing> {
        let _turn = take_turn(start)?;
        let (ids, deadline) = (start.wanted().1, Instant::now() + start.timeout);
        let Some(template) = start
            .suite
            .config
            .rerun
            .as_ref()
            .filter(|_| !ids.is_empty())
        else {
            return run_once(start, start.suite.command.clone(), deadline, sink);
        };
        let mut sink = Wanted::new(start, sink);
        let mut closing = Closing {
            closed: true,
            ..Closing::new(Default::default())
        };
        for argv in fill_in(template, ids) {
            let latest = run_once(start, argv, deadline, &mut sink)?;
            closing.closed &= latest.closed;
            closing.problems.extend(latest.problems);
            closing.wrote.paths.extend(latest.wrote.paths);
            if latest.finished.ending != Ending::Exited(0) {
                closing.finished = latest.finished;
            }
            if closing.finished.ending.exit_code().is_none() {
                break;
            }
        }
        closing.red_outside_selection = sink.dropped_red;
        Ok(closing)
    }
}

/// The commands that run some ids. One that would be read as an option is left out, and so gets no result.
fn fill_in(template: &[String], ids: &[String]) -> Vec<Vec<String>> {
    let ids = ids
        .iter()
        .filter(|id| !id.starts_with('-') && !id.contains("::-"));
    if template.iter().any(|word| word == ALL_IDS) {
        return vec![
            template
                .iter()
                .flat_map(|word| {
                    if word == ALL_IDS {
                        ids.clone().cloned().collect()
                    } else {
                        vec![word.clone()]
                    }
                })
                .collect(),
        ];
    }
    let placeholder = regex::Regex::new(r"\{(id|class|name)\}").expect("the pattern is valid");
    let for_one = |id: &String| {
        let (class, name) = split_case_id(id);
        let value = |found: &regex::Captures| match &found[1] {
            "class" => class,
            "name" => name,
            _ => id,
        };
        template
            .iter()
            .map(|word| placeholder.replace_all(word, value).into_owned())
            .collect()
    };
    ids.map(for_one).collect()
}

fn run_once(
    start: &Start,
    argv: Vec<String>,
    deadline: Instant,
    sink: &mut dyn Sink,
) -> Result<Closing> {
    let fresh_path = start.scratch_file("report");
    let mut command = start.command(argv);
    command.timeout = deadline.saturating_duration_since(Instant::now());
    command.set_env(REPORT_VARIABLE, &fresh_path);
    let before = matching_reports(start)?;
    // Wait until a rewrite of any old report is sure to show in its stamp.
    let now = jiff::Timestamp::now();
    std::thread::sleep(
        before
            .values()
            .map(|stamp| stamp.time_to_settle(now))
            .max()
            .unwrap_or_default(),
    );

    let mut closing = Closing::new(process::run(&command, &start.log, start.stop, &mut ())?);
    let mut reports = matching_reports(start)?;
    reports.retain(|path, stamp| {
        before
            .get(path)
            .is_none_or(|old| stamp.was_rewritten_since(old))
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
    let mut take = |trial| {
        sink.trial(trial);
        sink.flush()
    };
    let mut reader = ReportReader::new(start.places(), &mut take);
    for path in &reports {
        closing.problems.extend(reader.read(path)?);
    }
    // All of it is in the store now, and a report has no cap on its size.
    let _ = std::fs::remove_file(&fresh_path);
    closing.closed = !reports.is_empty();
    if reports.is_empty()
        && matches!(
            closing.finished.ending,
            Ending::Exited(_) | Ending::Signalled(_)
        )
    {
        closing
            .problems
            .push(no_report(start, &closing, before.len()));
    }
    Ok(closing)
}

/// Two runs that share report files would read each other's, so they take turns.
fn take_turn(start: &Start) -> Result<Option<File>> {
    let Some(pattern) = &start.suite.config.report else {
        return Ok(None);
    };
    let reports = start.suite.folder.join(pattern);
    let name = format!(
        "report-{}.lock",
        digest([reports.as_os_str().as_encoded_bytes()])
    );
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
    let fixed = parts
        .iter()
        .take_while(|part| !part.contains(['*', '?', '[', '{']))
        .count();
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
            .filter(|path| {
                path.strip_prefix(&base)
                    .is_ok_and(|path| glob.is_match(path))
            })
            .collect()
    };
    let files = paths.into_iter().filter(|path| path.is_file());
    Ok(files
        .filter_map(|path| Stamp::of_path(&path).map(|stamp| (path, stamp)))
        .collect())
}

fn no_report(start: &Start, closing: &Closing, old_reports: usize) -> Problem {
    let place = match &start.suite.config.report {
        Some(pattern) => format!("`{pattern}`"),
        None => format!("${REPORT_VARIABLE}"),
    };
    let old = if old_reports > 0 {
        " (what is there is from an earlier run)"
    } else {
        ""
    };
    let cause = format!(
        "the command {} and wrote no report at {place}{old}",
        closing.finished.ending
    );
    Problem::new(
        "report-missing",
        with_last_output(&cause, &closing.finished),
        "Make the command write its report on every run, or correct `report` in testloop.toml.",
    )
}
