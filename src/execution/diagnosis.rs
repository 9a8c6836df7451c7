//! Probes of one red case: the only reruns beside those of a test run.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::staleness::{Stage, TreeWatch};
use super::{TestRecord, history};
use crate::jobs::{self, Job, Ticket};
use crate::model::{
    Outcome, Problem, Progress, Purpose, Result, Run, RunKind, Trial, digest, is_within,
    split_case_id, text, word_enum,
};
use crate::runners::{Closing, Focus, Selection, Start, Suite, find_suites};
use crate::stats::{Interval, wilson};
use crate::store::{NewRun, Store};
use crate::triage::{Probed, Search, find_polluter, signature};
use crate::workspace::config::Config;
use crate::workspace::{Workspace, is_source_file};

/// How many probes back the classifier looks.
const REMEMBERED: u32 = 200;

word_enum!(Probe { Order = "order", Base = "base", Stress = "stress" });

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Diagnosis {
    pub case: String,
    pub probe: Probe,
    /// What was found, in a sentence. Empty until it has finished.
    pub finding: String,
    /// order: the test after which the case fails.
    pub polluter: Option<String>,
    /// base: null when the case has no result there.
    pub fails_on_base: Option<bool>,
    pub base: Option<String>,
    /// base: whether the old code is known to be what ran.
    pub certain: Option<bool>,
    /// stress: the share of trials that failed, with its 95% interval.
    pub failure_rate: Option<Interval>,
    /// stress: the trials that gave a result, and those of them that failed.
    pub trials: usize,
    pub failures: usize,
    pub runner_starts: usize,
    pub problems: Vec<Problem>,
    /// Identifies the failure that it saw, so that it is not taken as evidence about another.
    #[schemars(skip)]
    signature: Option<String>,
}

#[derive(Debug)]
pub struct ProbeRequest {
    pub case: String,
    pub probe: Probe,
    pub base: String,
    pub runs: u32,
    pub timeout: Option<Duration>,
}

/// `seen_in` is the run that gives the order of the tests.
pub fn start_probe(
    workspace: &Workspace,
    seen_in: &Run,
    request: ProbeRequest,
) -> Result<(Store, Ticket)> {
    let config = Config::load(workspace)?;
    let suite_name = split_case_id(&request.case).0;
    let suite = find_suites(workspace, &config)?
        .into_iter()
        .find(|suite| suite.name == suite_name);
    let suite = suite.ok_or_else(|| {
        Problem::new(
            "unknown-suite",
            format!("the project no longer has the suite `{suite_name}`"),
            "Call run_tests, and take an id from its reply.",
        )
    })?;
    if request.probe == Probe::Order && !suite.can_select() {
        return Err(Problem::new(
            "cannot-select",
            format!("{suite_name} can only run whole, so its tests cannot be halved"),
            "Give the suite a `rerun` template with {ids}.",
        ));
    }
    let base = (request.probe == Probe::Base)
        .then(|| workspace.resolve_revision(&request.base))
        .transpose()?;
    let store = Store::open(&workspace.state_dir())?;
    let tree = workspace.snapshot();
    let key = digest([format!("{request:?}"), tree.hash(is_source_file)]);
    let watch = TreeWatch::new(
        tree,
        config.output_globs()?,
        history::known_outputs(&store)?,
    );
    let ran = history::outcomes_of(&store, seen_in, &suite.name)?.into_iter();
    let before = ran
        .take_while(|(id, _)| *id != request.case)
        .filter(|(_, outcome)| *outcome != Outcome::Skip);
    let earlier: Vec<_> = before
        .map(|(id, _)| split_case_id(&id).1.to_owned())
        .collect();
    let result = Diagnosis {
        case: request.case.clone(),
        probe: request.probe,
        finding: String::new(),
        polluter: None,
        fails_on_base: None,
        base,
        certain: None,
        failure_rate: None,
        trials: 0,
        failures: 0,
        runner_starts: 0,
        problems: Vec::new(),
        signature: None,
    };
    let new = NewRun {
        kind: RunKind::Diagnosis,
        request_key: &key,
        record: &result.clone(),
    };
    let own_workspace = workspace.clone();
    let ticket = jobs::start(workspace, &store, &new, move |job| {
        let mut prober = Prober {
            workspace: &own_workspace,
            job,
            suite,
            request,
            watch,
            result,
        };
        let probed = match prober.request.probe {
            Probe::Order => prober.order(&earlier),
            Probe::Base => prober.base(),
            Probe::Stress => prober.stress(),
        };
        if job.stop.reason().is_some() {
            return Ok(());
        }
        job.store
            .save_tree_hash(&job.run, &prober.watch.stamp(&mut TestRecord::default()))?;
        prober.result.finding = probed.unwrap_or_else(|problem| {
            prober.result.problems.push(problem);
            "no finding".to_owned()
        });
        job.finish_with(&prober.result)
    })?;
    Ok((store, ticket))
}

/// What the probes of each case have found, newest first.
pub fn probes(store: &Store) -> Result<Vec<(String, Probed)>> {
    let mut found = Vec::new();
    for run in store.runs_before(RunKind::Diagnosis, i64::MAX, REMEMBERED)? {
        let it: Diagnosis = run.record()?;
        if !it.finding.is_empty() && it.problems.is_empty() {
            let flips_alone = 0 < it.failures && it.failures < it.trials;
            let probed = Probed {
                finding: format!("{} ({})", it.finding, run.id),
                probe: it.probe.as_str(),
                signature: it.signature,
                has_polluter: it.polluter.is_some(),
                flips_alone,
            };
            found.push((it.case, probed));
        }
    }
    Ok(found)
}

struct Prober<'a> {
    workspace: &'a Workspace,
    job: &'a Job,
    suite: Suite,
    request: ProbeRequest,
    watch: TreeWatch,
    result: Diagnosis,
}

impl Prober<'_> {
    fn order(&mut self, earlier: &[String]) -> Result<String> {
        let search = find_polluter(earlier, |before| {
            self.try_after(before).map(|trial| trial.outcome.is_red())
        })?;
        Ok(match search {
            Search::FailsAlone => "it fails on its own, so no other test pollutes it".to_owned(),
            Search::NeedsSeveral => {
                "it passes alone, and no single earlier test makes it fail: it takes several"
                    .to_owned()
            }
            Search::NotReproduced => format!(
                "it passes alone, and after the {} before it",
                text::counted(earlier.len(), "test")
            ),
            Search::Polluter(id) => {
                let polluter = crate::model::case_id(&self.suite.name, id);
                format!(
                    "it passes alone, and fails after {}",
                    self.result.polluter.insert(polluter)
                )
            }
        })
    }

    fn stress(&mut self) -> Result<String> {
        for _ in 0..self.request.runs {
            let trial = Trial {
                case: self.request.case.clone(),
                purpose: Purpose::Rerun,
                ..self.try_after(&[])?
            };
            self.result.trials += 1;
            self.result.failures += usize::from(trial.outcome.is_red());
            self.job.store.add_trials(&self.job.run, &[trial])?;
        }
        let (failures, trials) = (self.result.failures, self.result.trials);
        let rate = *self.result.failure_rate.insert(wilson(failures, trials));
        let [estimate, low, high] =
            [rate.estimate, rate.low, rate.high].map(|share| text::percent(Some(share)));
        Ok(format!(
            "run alone, it failed {failures} of {trials} times: {estimate} (95% interval {low} to {high})"
        ))
    }

    fn base(&mut self) -> Result<String> {
        let commit = self.result.base.clone().unwrap_or_default();
        let scratch = self.workspace.check_out(&commit, &self.job.stop)?;
        scratch.lend_packages(self.workspace, &self.suite.folder);
        let folder = scratch.workspace.root().join(
            self.workspace
                .relative(&self.suite.folder)
                .unwrap_or_default(),
        );
        let at = format!("{} ({commit:.10})", text::clip(&self.request.base, 60));
        if !folder.is_dir() {
            return Ok(format!("its suite does not exist on {at}"));
        }
        let suite = Suite {
            folder: folder.components().collect(),
            ..self.suite.clone()
        };
        let (trial, closing) = self.start(&[], Some((&scratch.workspace, &suite)))?;
        let mut doubts = scratch.doubts.clone();
        doubts.extend(
            closing
                .foreign_code
                .first()
                .map(|file| format!("today's {file} was loaded, as through an editable install")),
        );
        doubts.extend(
            (!suite.runs_the_code_in_its_folder()).then(|| {
                "a configured command may run an installed copy of the project".to_owned()
            }),
        );
        let Some(trial) = trial else {
            self.result.problems = closing.problems;
            return Ok(format!(
                "it has no result on {at}: it is new, or does not run there"
            ));
        };
        (self.result.fails_on_base, self.result.certain) =
            (Some(trial.outcome.is_red()), Some(doubts.is_empty()));
        let finding = match &trial.failure {
            Some(failure) => format!(
                "it already fails on {at}: {}",
                text::clip(failure.headline().lines().next().unwrap_or_default(), 200)
            ),
            None => format!("run alone, it passes on {at}"),
        };
        Ok(if doubts.is_empty() {
            finding
        } else {
            format!(
                "{finding}. It is not certain that the old code was what ran: {}",
                doubts.join("; ")
            )
        })
    }

    /// The case's trial after some other tests, on the project as it was when the probe began.
    fn try_after(&mut self, before: &[String]) -> Result<Trial> {
        let (trial, closing) = self.start(before, None)?;
        let stage = if self.result.runner_starts == 1 || !before.is_empty() {
            Stage::FirstPass
        } else {
            Stage::Reruns
        };
        let changed = self
            .watch
            .changed_inputs(self.workspace.root(), &closing.wrote, stage);
        if !changed.is_empty() {
            self.job.store.mark_trials_stale(&self.job.run)?;
            return Err(super::proof::stale(&changed));
        }
        let silent = || {
            Problem::new(
                "unknown-case",
                "the runner gave no result for the case",
                "Call run_tests to see what is there now.",
            )
        };
        let trial =
            trial.ok_or_else(|| closing.problems.into_iter().next().unwrap_or_else(silent))?;
        self.result.signature = trial
            .failure
            .as_deref()
            .map(signature)
            .or(self.result.signature.take());
        Ok(trial)
    }

    fn start(
        &mut self,
        before: &[String],
        scratch: Option<(&Workspace, &Suite)>,
    ) -> Result<(Option<Trial>, Closing)> {
        self.result.runner_starts += 1;
        let (id, starts) = (
            split_case_id(&self.request.case).1,
            self.result.runner_starts,
        );
        self.job.report(Progress {
            done: starts - 1,
            ..Progress::at(format!("{} probe", self.request.probe))
        })?;
        let (workspace, suite) = scratch.unwrap_or((self.workspace, &self.suite));
        let old_tree = scratch.map(|_| workspace.snapshot());
        let ids = [before, &[id.to_owned()]].concat();
        let start = Start {
            workspace,
            tree: old_tree.as_ref().unwrap_or(self.watch.current()),
            suite,
            selection: &Selection {
                paths: Vec::new(),
                ids: ids.clone(),
            },
            focus: Focus::Sequence(&ids),
            timeout: self.request.timeout.unwrap_or_else(|| suite.timeout()),
            stop: &self.job.stop,
            log: self.job.dir.join(format!("start{starts}.log")),
            original_root: scratch.map(|_| self.workspace.root()),
        };
        let mut trials = Vec::new();
        let closing = suite.runner.run(&start, &mut trials)?;
        // Its file stands for it when that does not load.
        let is_its = |trial: &Trial| {
            trial.case == id || trial.outcome == Outcome::Error && is_within(id, &trial.case)
        };
        Ok((
            trials
                .into_iter()
                .find(is_its)
                .filter(|trial| trial.outcome != Outcome::Skip),
            closing,
        ))
    }
}
