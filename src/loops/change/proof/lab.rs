//! Runs tests on rewritten code, in the checkout and within the budget.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use crate::analysis::languages;
use crate::analysis::languages::rewriting::{Mark, Rewritten};
use crate::base::types::{CaseId, IoContext, ProblemCode, ProjectPath, Result};
use crate::engine::runners::Switches;
use crate::engine::versions::FileBlob;
use crate::loops::change::replay::{Limits, Replayed, Replayer};

/// Kept back from the budget, for ending a run that is still going.
const RESERVE: Duration = Duration::from_millis(400);

pub struct Lab<'r, 'a> {
    replayer: &'r mut Replayer<'a>,
    /// Where rewritten code leaves its marks.
    folder: String,
    started: Instant,
    budget: Duration,
    /// The shortest run so far. None is started with less time left.
    quickest: Option<Duration>,
    runs: usize,
    /// What was not checked, by the reason.
    gaps: BTreeMap<Obstacle, Vec<String>>,
}

pub struct Experiment<'e> {
    /// Shown as progress.
    pub step: &'e str,
    pub files: Vec<(&'e ProjectPath, Rewritten)>,
    pub cases: &'e BTreeSet<&'e CaseId>,
    pub fail_fast: bool,
    /// After this the run counts as hanging.
    pub patience: Option<Duration>,
}

pub struct Observation {
    pub replayed: Replayed,
    /// What each mark that was left holds.
    pub marks: BTreeMap<usize, String>,
    pub took: Duration,
}

/// Why a run shows nothing.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    OutOfTime,
    Hung,
    DidNotBuild,
    Other(String),
}

impl<'e> Experiment<'e> {
    pub fn new(
        step: &'e str,
        files: Vec<(&'e ProjectPath, Rewritten)>,
        cases: &'e BTreeSet<&'e CaseId>,
    ) -> Self {
        Self {
            step,
            files,
            cases,
            fail_fast: false,
            patience: None,
        }
    }
}

impl<'r, 'a> Lab<'r, 'a> {
    pub fn new(replayer: &'r mut Replayer<'a>, budget: Duration) -> Self {
        Self {
            folder: replayer
                .job
                .dir
                .join("marks")
                .to_string_lossy()
                .into_owned(),
            replayer,
            started: Instant::now(),
            budget,
            quickest: None,
            runs: 0,
            gaps: BTreeMap::new(),
        }
    }

    pub fn folder(&self) -> &str {
        &self.folder
    }

    pub fn mark(&self, number: usize) -> Mark<'_> {
        let folder = &self.folder;
        Mark { folder, number }
    }

    /// An obstacle is noted as the reason why `question` was not checked.
    pub fn ask(&mut self, question: &str, experiment: Experiment) -> Result<Option<Observation>> {
        let observed = self.run(experiment)?;
        Ok(observed
            .map_err(|obstacle| self.note(question, obstacle))
            .ok())
    }

    pub fn note(&mut self, question: &str, obstacle: Obstacle) {
        let questions = self.gaps.entry(obstacle).or_default();
        questions.push(question.to_owned());
    }

    pub fn run(&mut self, experiment: Experiment) -> Result<Result<Observation, Obstacle>> {
        let start = Instant::now();
        let end = self.started + self.budget.saturating_sub(RESERVE);
        if start + self.quickest.unwrap_or_default() >= end || self.replayer.job.is_stopped() {
            return Ok(Err(Obstacle::OutOfTime));
        }
        let mut tree = self.replayer.current.tree.clone();
        for (path, file) in experiment.files {
            tree.set_content(path, FileBlob::plain(&file.text));
            if let Some((name, text)) = file.sibling {
                tree.set_content(&path.sibling(name), FileBlob::plain(&text));
            }
        }
        self.clear_marks()?;
        self.runs += 1;
        let deadline = experiment
            .patience
            .map_or(end, |time| end.min(start + time));
        let limits = Limits {
            deadline: Some(deadline),
            switches: Switches {
                fail_fast: experiment.fail_fast,
                skips_linters: true,
                ..Switches::default()
            },
        };
        let cases = Vec::from_iter(experiment.cases.iter().copied());
        let step = format!("{} ({})", experiment.step, self.runs);
        let suites = &self.replayer.current.suites;
        let replayed = self
            .replayer
            .run_anew(&tree, suites, Some(&cases), &step, limits)?;
        let took = start.elapsed();
        self.quickest = Some(self.quickest.map_or(took, |least| least.min(took)));
        if let Some(obstacle) = obstacle_in(&replayed, deadline == end) {
            return Ok(Err(obstacle));
        }
        Ok(Ok(Observation {
            marks: self.read_marks()?,
            replayed,
            took,
        }))
    }

    fn clear_marks(&self) -> Result<()> {
        let folder = std::path::Path::new(&self.folder);
        // There is none before the first run.
        let _ = std::fs::remove_dir_all(folder);
        std::fs::create_dir_all(folder).doing("create", folder)?;
        for (name, text) in languages::ALL
            .iter()
            .filter_map(|own| own.rewriter().support())
        {
            std::fs::write(folder.join(name), text).doing("write", &folder.join(name))?;
        }
        Ok(())
    }

    fn read_marks(&self) -> Result<BTreeMap<usize, String>> {
        let folder = std::path::Path::new(&self.folder);
        let entries = std::fs::read_dir(folder).doing("read", folder)?.flatten();
        let marks = entries.filter_map(|entry| {
            let number = entry.file_name().to_str()?.parse().ok()?;
            // A mark that holds nothing may be a folder.
            Some((
                number,
                std::fs::read_to_string(entry.path()).unwrap_or_default(),
            ))
        });
        Ok(marks.collect())
    }

    pub fn has_run(&self) -> bool {
        self.runs > 0
    }

    pub fn is_out_of_time(&self) -> bool {
        self.gaps.contains_key(&Obstacle::OutOfTime)
    }

    pub fn seconds_spent(&self) -> f64 {
        (self.started.elapsed().as_secs_f64() * 100.0).round() / 100.0
    }

    /// One for each reason.
    pub fn notes(&self) -> Vec<String> {
        let notes = self.gaps.iter().map(|(obstacle, questions)| {
            let reason = match obstacle {
                Obstacle::OutOfTime if self.budget.is_zero() => {
                    "the proof is switched off".to_owned()
                }
                Obstacle::OutOfTime => {
                    format!("`[proof] seconds` ({}) is too short", self.budget.as_secs())
                }
                Obstacle::Hung => "the tests hang in a copy".to_owned(),
                Obstacle::DidNotBuild => "the code does not build with probes in it".to_owned(),
                Obstacle::Other(reason) => reason.clone(),
            };
            format!("{}: {reason}", questions.join(", and "))
        });
        notes.collect()
    }
}

fn obstacle_in(replayed: &Replayed, had_all_the_time: bool) -> Option<Obstacle> {
    if let Some(warning) = replayed.isolation_warnings.first() {
        return Some(Obstacle::Other(warning.clone()));
    }
    let problem = replayed.problems.first()?;
    match problem.code {
        ProblemCode::Timeout if had_all_the_time => Some(Obstacle::OutOfTime),
        ProblemCode::Timeout => Some(Obstacle::Hung),
        ProblemCode::BuildFailed => Some(Obstacle::DidNotBuild),
        // A fault may take the rest of the run along.
        _ if !replayed.red_trials.is_empty() => None,
        _ => Some(Obstacle::Other(format!("in a copy, {}", problem.gist()))),
    }
}
