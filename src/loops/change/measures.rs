//! Coverage and mutation results for the changed lines, from the project's own commands.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use super::cargo_mutants;
use super::judgement::Measure;
use crate::analysis::formats::coverage::{self, Mark};
use crate::analysis::guard::{FileChange, Finding, Rule, When, config_changes};
use crate::base::process::{self, Command};
use crate::base::types::{ProblemCode, Progress, ProjectPath, Result, text};
use crate::base::workspace::config::{DEFAULT_TIMEOUT_SECONDS, MeasureConfig};
use crate::base::workspace::{Stamp, Workspace, replace_file};
use crate::engine::jobs::Job;
use crate::engine::runners::with_last_output;

const MAX_REPORT_MIB: u64 = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MeasureKind {
    Coverage,
    Mutation,
}

impl MeasureKind {
    /// Its table in testloop.toml.
    fn name(self) -> &'static str {
        match self {
            Self::Coverage => "coverage",
            Self::Mutation => "mutation",
        }
    }

    fn what_is_counted(self) -> &'static str {
        match self {
            Self::Coverage => "changed lines ran",
            Self::Mutation => "mutants were caught",
        }
    }

    fn parse(self, report: &str) -> Result<Vec<Mark>, String> {
        match self {
            Self::Coverage => coverage::lines(report),
            Self::Mutation => coverage::mutants(report),
        }
    }
}

pub fn take(
    workspace: &Workspace,
    job: &Job,
    kind: MeasureKind,
    config: &MeasureConfig,
    changes: &[FileChange],
) -> Result<Measure> {
    let marks = run_command(workspace, job, kind, config, changes)?;
    let mut measure = match marks {
        Ok(marks) => Measure::of(kind, &marks, changes),
        Err(cause) => Measure {
            not_measured: Some(text::both_ends(&cause, 500)),
            ..Measure::default()
        },
    };
    measure.threshold = config.threshold;
    Ok(measure)
}

/// What the command reports, or why there is no report.
fn run_command(
    workspace: &Workspace,
    job: &Job,
    kind: MeasureKind,
    config: &MeasureConfig,
    changes: &[FileChange],
) -> Result<Result<Vec<Mark>, String>> {
    job.report(Progress::at(format!("measuring {}", kind.name())))?;
    let diff_file = job.dir.join("changes.diff");
    let argv = config.command.iter().map(|word| match word.as_str() {
        "{diff}" => diff_file.to_string_lossy().into_owned(),
        _ => word.clone(),
    });
    let folder = workspace
        .root()
        .join(config.cwd.as_deref().unwrap_or_default());
    let diff = if cargo_mutants::is_started_by(&config.command) {
        cargo_mutants::diff(workspace.root(), &folder, changes)
    } else {
        changes
            .iter()
            .map(|change| change.unified_diff(&change.path))
            .collect()
    };
    replace_file(&diff_file, diff.as_bytes())?;
    let timeout = Duration::from_secs(config.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS));
    let command = Command::new(argv.collect(), &folder, timeout);
    let report = folder.join(&config.report);
    let earlier = Stamp::of_path(&report);
    let log = job.dir.join(format!("{}.log", kind.name()));
    let finished = match process::run(&command, &log, &job.stop, &mut ()) {
        Err(problem) if problem.code == ProblemCode::RunnerMissing => {
            return Ok(Err(problem.message));
        }
        finished => finished?,
    };
    let is_new = Stamp::of_path(&report).is_some_and(|now| Some(now) != earlier);
    if !is_new && cargo_mutants::found_none(&finished) {
        return Ok(Ok(Vec::new()));
    }
    if finished.ending.exit_code().is_none() || !is_new {
        let cause = format!(
            "its command {} without a new {}",
            finished.ending, config.report
        );
        return Ok(Err(with_last_output(&cause, &finished)));
    }
    let text = read_report(&report).ok_or_else(|| {
        format!(
            "{} is not a readable file of at most {MAX_REPORT_MIB} MiB",
            config.report
        )
    });
    Ok(text.and_then(|text| kind.parse(&text)))
}

fn read_report(path: &Path) -> Option<String> {
    let metadata = path.metadata().ok()?;
    if !metadata.is_file() || metadata.len() > MAX_REPORT_MIB * 1024 * 1024 {
        return None;
    }
    Some(text::decode(&std::fs::read(path).ok()?).into_owned())
}

impl Measure {
    fn of(kind: MeasureKind, marks: &[Mark], changes: &[FileChange]) -> Self {
        let reported: BTreeSet<_> = marks.iter().map(|mark| mark.file.as_str()).collect();
        let mut measure = Self::default();
        for change in changes
            .iter()
            .filter(|change| change.touches_production_code())
        {
            let path = &change.path;
            let lines = added_lines_of_code(change);
            if let Some(name) = name_in_report(path, &reported) {
                for mark in marks.iter().filter(|mark| mark.file == name) {
                    if let Some(line) = lines.range(mark.line..=mark.last_line).next() {
                        measure.count(path, *line, mark.is_noticed);
                    }
                }
            } else if kind == MeasureKind::Coverage && !lines.is_empty() {
                let extension = format!(".{}", path.extension());
                if reported.iter().any(|name| name.ends_with(&extension)) {
                    // The tool reads such files, so nothing loaded this one.
                    for line in lines {
                        measure.count(path, line, false);
                    }
                } else {
                    measure.not_measured = Some(format!("the report knows no file like {path}"));
                }
            }
        }
        measure.missed.dedup();
        if measure.total > 0 {
            measure.percent = Some(100.0 * measure.noticed as f64 / measure.total as f64);
            measure.not_measured = None;
        }
        measure
    }

    fn count(&mut self, path: &ProjectPath, line: u32, is_noticed: bool) {
        self.total += 1;
        if is_noticed {
            self.noticed += 1;
        } else {
            self.missed.push(format!("{path}:{line}"));
        }
    }

    pub(super) fn falls_short(&self) -> bool {
        self.threshold.is_some_and(|threshold| {
            self.not_measured.is_some() || self.percent.is_some_and(|percent| percent < threshold)
        })
    }

    /// Without a threshold there are none, since the figure only advises.
    pub(super) fn findings(&self, kind: MeasureKind, changes: &[FileChange]) -> Vec<Finding> {
        if self.threshold.is_none() {
            return Vec::new();
        }
        let mut findings = config_changes::measurement_opt_outs(changes);
        if self.falls_short() {
            let name = kind.name();
            let mut finding = Finding::new(
                Rule::BelowThreshold,
                format!("{name}: {}", self.in_words(kind)),
            );
            if self.not_measured.is_some() {
                finding.remedy = format!("Make the `[{name}]` command write its report.");
            }
            findings.push(finding);
        }
        findings
    }

    pub(super) fn in_words(&self, kind: MeasureKind) -> String {
        let threshold = self
            .threshold
            .map(|threshold| format!(" (threshold {threshold}%)"))
            .unwrap_or_default();
        if let Some(cause) = &self.not_measured {
            return format!("not measured{threshold}: {cause}");
        }
        let Some(percent) = self.percent else {
            return "nothing to measure on the changed lines".to_owned();
        };
        let mut words = format!(
            "{} of {} {}, {}{threshold}",
            self.noticed,
            self.total,
            kind.what_is_counted(),
            text::percent(Some(percent / 100.0))
        );
        if !self.missed.is_empty() {
            words += &format!("; missed {}", text::some_of(&self.missed, 5));
        }
        words
    }
}

/// Leaves out comments and inline tests, where the file is parsed.
fn added_lines_of_code(change: &FileChange) -> BTreeSet<u32> {
    let mut lines = change.added_lines();
    if let Some(outline) = change.outline(When::After) {
        lines.retain(|line| outline.production.lines.contains_key(line));
    }
    lines
}

/// A report may give its paths from another folder than the project's root, above or below it.
fn name_in_report<'a>(path: &ProjectPath, reported: &BTreeSet<&'a str>) -> Option<&'a str> {
    reported
        .iter()
        .copied()
        .filter(|name| {
            let name = name.trim_start_matches("./");
            *path == name
                || name.ends_with(&format!("/{path}"))
                || path.ends_with(&format!("/{name}"))
        })
        .min_by_key(|name| name.len().abs_diff(path.len()))
}
