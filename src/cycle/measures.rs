//! Coverage and mutation results for the changed lines, from the project's own commands.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::finding::{Finding, Rule};
use super::guard::roles::Role;
use super::guard::{FileChange, When};
use super::judge::Judge;
use crate::formats::coverage::{self, Mark};
use crate::model::{Progress, Result, text};
use crate::process::{self, Command};
use crate::runners::with_last_output;
use crate::workspace::config::{DEFAULT_TIMEOUT_SECONDS, MeasureConfig};
use crate::workspace::{Stamp, replace_file};

const OPT_OUTS: &[&str] = &[
    "8 ignore",
    "Stryker disable",
    "_EXCL_",
    "coverage(off)",
    "istanbul ignore",
    "mutants::skip",
    "no cover",
    "no mutate",
];
const LARGEST_REPORT: u64 = 256 << 20;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Measure {
    /// Null when it was not measured, or nothing on the changed lines can be.
    pub percent: Option<f64>,
    /// Changed lines that ran, or mutants on them that were caught.
    pub noticed: usize,
    pub total: usize,
    /// `file:line` of the others.
    pub missed: Vec<String>,
    pub threshold: Option<f64>,
    /// Why it was not measured.
    pub not_measured: Option<String>,
}

impl Measure {
    /// `changed` holds the changed lines of production code. With `wants_every_file`, a file that
    /// the report does not know counts as missed: nothing loaded it.
    fn of(marks: &[Mark], changed: &BTreeMap<&str, BTreeSet<u32>>, wants_every_file: bool) -> Self {
        let reported: BTreeSet<_> = marks.iter().map(|mark| mark.file.as_str()).collect();
        let mut measure = Self::default();
        for (path, lines) in changed.iter().filter(|(_, lines)| !lines.is_empty()) {
            let is_it = |file: &&&str| {
                let file = file.trim_start_matches("./");
                file == *path
                    || file.ends_with(&format!("/{path}"))
                    || path.ends_with(&format!("/{file}"))
            };
            let name = reported
                .iter()
                .filter(is_it)
                .min_by_key(|file| file.len().abs_diff(path.len()));
            let extension = &path[path.rfind('.').unwrap_or(0)..];
            let is_unloaded = wants_every_file
                && name.is_none()
                && reported.iter().any(|it| it.ends_with(extension));
            let its_marks = marks
                .iter()
                .filter(|it| Some(&it.file.as_str()) == name && lines.contains(&it.line));
            let unloaded = lines
                .iter()
                .filter(|_| is_unloaded)
                .map(|line| (*line, false));
            for (line, is_noticed) in its_marks
                .map(|mark| (mark.line, mark.is_noticed))
                .chain(unloaded)
            {
                measure.total += 1;
                measure.noticed += usize::from(is_noticed);
                measure
                    .missed
                    .extend((!is_noticed).then(|| format!("{path}:{line}")));
            }
            if wants_every_file && name.is_none() && !is_unloaded {
                measure.not_measured = Some(format!("the report knows no file like {path}"));
            }
        }
        measure.missed.dedup();
        measure.percent =
            (measure.total > 0).then(|| 100.0 * measure.noticed as f64 / measure.total as f64);
        measure.not_measured.take_if(|_| measure.total > 0);
        measure
    }

    fn falls_short(&self) -> bool {
        self.threshold.is_some_and(|least| {
            self.not_measured.is_some() || self.percent.is_some_and(|it| it < least)
        })
    }

    /// `what` is counted, such as "changed lines ran".
    pub fn in_words(&self, what: &str) -> String {
        let threshold = self
            .threshold
            .map(|least| format!(" (threshold {least}%)"))
            .unwrap_or_default();
        match (&self.not_measured, self.percent) {
            (Some(cause), _) => format!("not measured{threshold}: {cause}"),
            (_, None) => "nothing to measure on the changed lines".to_owned(),
            (_, Some(percent)) => {
                let missed = if self.missed.is_empty() {
                    String::new()
                } else {
                    format!("; missed {}", text::some_of(&self.missed, 5))
                };
                format!(
                    "{} of {} {what}, {}{threshold}{missed}",
                    self.noticed,
                    self.total,
                    text::percent(Some(percent / 100.0))
                )
            }
        }
    }
}

pub const COVERED: &str = "changed lines ran";
pub const CAUGHT: &str = "mutants were caught";

impl Judge<'_> {
    /// The baseline's settings hold, so that a cycle cannot lower its own bar.
    pub(super) fn measure(&mut self, changes: &[FileChange]) -> Result<()> {
        let (baseline, config) = (self.baseline, &self.present.config);
        if let Some(config) = baseline.coverage.as_ref().or(config.coverage.as_ref()) {
            self.judgement.coverage =
                Some(self.take(("coverage", COVERED), config, changes, coverage::lines)?);
        }
        if let Some(config) = baseline.mutation.as_ref().or(config.mutation.as_ref()) {
            self.judgement.mutation =
                Some(self.take(("mutation", CAUGHT), config, changes, coverage::mutants)?);
        }
        Ok(())
    }

    fn take(
        &mut self,
        (name, what): (&str, &str),
        config: &MeasureConfig,
        changes: &[FileChange],
        parse: fn(&str) -> Result<Vec<Mark>, String>,
    ) -> Result<Measure> {
        let code = changes
            .iter()
            .filter(|it| it.role == Role::Product && it.touches_product());
        let changed = code.map(|change| {
            let mut lines = change.own_lines(When::After);
            lines.retain(|line| {
                change
                    .outline(When::After)
                    .is_none_or(|it| it.product.lines.contains_key(line))
            });
            (change.path.as_str(), lines)
        });
        let changed = changed.collect();
        let measure = match self
            .report(name, config, changes)?
            .and_then(|report| parse(&report))
        {
            Ok(marks) => Measure::of(&marks, &changed, what == COVERED),
            Err(cause) => Measure {
                not_measured: Some(text::both_ends(&cause, 500)),
                ..Measure::default()
            },
        };
        let opt_outs = |change: &FileChange, when| {
            OPT_OUTS
                .iter()
                .map(|it| change.text(when).matches(it).count())
                .sum::<usize>()
        };
        let opted_out = changes.iter().filter(|it| {
            it.role == Role::Product && opt_outs(it, When::After) > opt_outs(it, When::Before)
        });
        for change in opted_out.filter(|_| config.threshold.is_some()) {
            self.found(
                Finding::new(
                    Rule::GateLoosened,
                    "it keeps more of its code from being measured",
                )
                .in_change(change),
            );
        }
        let measure = Measure {
            threshold: config.threshold,
            ..measure
        };
        if measure.falls_short() {
            let finding = Finding::new(
                Rule::BelowThreshold,
                format!("{name}: {}", measure.in_words(what)),
            );
            let mend = measure
                .not_measured
                .as_ref()
                .map(|_| format!("Make the `[{name}]` command write its report."));
            self.found(Finding {
                remedy: mend.unwrap_or(finding.remedy.clone()),
                ..finding
            });
        }
        Ok(measure)
    }

    /// The report that the command writes, or why there is none.
    fn report(
        &self,
        name: &str,
        config: &MeasureConfig,
        changes: &[FileChange],
    ) -> Result<Result<String, String>> {
        self.job.report(Progress::at(format!("measuring {name}")))?;
        let diff = self.job.dir.join("changes.diff");
        replace_file(
            &diff,
            changes
                .iter()
                .map(FileChange::unified_diff)
                .collect::<String>()
                .as_bytes(),
        )?;
        let word = |word: &String| {
            if word == "{diff}" {
                diff.to_string_lossy().into_owned()
            } else {
                word.clone()
            }
        };
        let folder = self
            .workspace
            .root()
            .join(config.cwd.as_deref().unwrap_or_default());
        let timeout =
            Duration::from_secs(config.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS));
        let (command, path) = (
            Command::new(config.command.iter().map(word).collect(), &folder, timeout),
            folder.join(&config.report),
        );
        let earlier = Stamp::of_path(&path);
        let finished = match process::run(
            &command,
            &self.job.dir.join(format!("{name}.log")),
            &self.job.stop,
            &mut (),
        ) {
            Err(problem) if problem.code == "runner-missing" => return Ok(Err(problem.message)),
            finished => finished?,
        };
        if finished.ending.exit_code().is_none()
            || Stamp::of_path(&path).is_none_or(|now| Some(now) == earlier)
        {
            let cause = format!(
                "its command {} without a new {}",
                finished.ending, config.report
            );
            return Ok(Err(with_last_output(&cause, &finished)));
        }
        let bytes = std::fs::read(&path)
            .ok()
            .filter(|_| path.metadata().is_ok_and(|it| it.len() <= LARGEST_REPORT));
        let text = bytes.map(|bytes| encoding_rs::UTF_8.decode(&bytes).0.into_owned());
        Ok(text.ok_or_else(|| {
            format!(
                "{} is not a readable file of at most 256 MiB",
                config.report
            )
        }))
    }
}
