//! Runs one probe. Each returns its finding as a sentence.

use super::{Diagnosis, Probe, ProbeRequest};
use crate::analysis::stats::wilson;
use crate::analysis::triage::{Search, find_polluter, signature};
use crate::base::types::{
    CaseId, Outcome, Problem, ProblemCode, Progress, Purpose, Result, RunnerId, RunnerTrial, Trial,
    text,
};
use crate::base::workspace::Workspace;
use crate::engine::checkout::Checkout;
use crate::engine::inputs::{Pass, TreeWatch};
use crate::engine::jobs::Job;
use crate::engine::runners::{Guidance, Invocation, RunMode, Selection, Suite, Switches};
use crate::engine::testing::{CheckoutRequest, proof, run_in_checkout};

pub struct Prober<'a> {
    pub workspace: &'a Workspace,
    pub job: &'a Job,
    pub suite: Suite,
    pub request: ProbeRequest,
    pub watch: TreeWatch,
    pub result: Diagnosis,
}

impl Prober<'_> {
    pub fn run(mut self, earlier_cases: &[RunnerId]) -> Result<()> {
        let finding = match self.request.probe {
            Probe::Order => self.order(earlier_cases),
            Probe::Base => self.base(),
            Probe::Stress => self.stress(),
        };
        if self.job.is_stopped() {
            return Ok(());
        }
        self.job
            .store
            .save_tree_hash(&self.job.run, &self.watch.tree_hash())?;
        self.result.finding = finding.unwrap_or_else(|problem| {
            self.result.problems.push(problem);
            "no finding".to_owned()
        });
        self.job.finish_with(&self.result)
    }

    fn order(&mut self, earlier: &[RunnerId]) -> Result<String> {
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
                let polluter = self
                    .result
                    .polluter
                    .insert(CaseId::new(&self.suite.name, id));
                format!("it passes alone, and fails after {polluter}")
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
        let Diagnosis {
            failures, trials, ..
        } = self.result;
        let rate = *self.result.failure_rate.insert(wilson(failures, trials));
        let [estimate, low, high] =
            [rate.estimate, rate.low, rate.high].map(|share| text::percent(Some(share)));
        Ok(format!(
            "run alone, it failed {failures} of {trials} times: {estimate} (95% interval {low} to {high})"
        ))
    }

    fn base(&mut self) -> Result<String> {
        let commit = self.result.base.clone().unwrap_or_default();
        let revision = format!("{} ({commit:.10})", text::clip(&self.request.base, 60));
        let checkout = Checkout::of_commit(self.workspace, &commit)?;
        if !checkout.copy_of(&self.suite.folder).is_dir() {
            return Ok(format!("its suite does not exist on {revision}"));
        }
        self.count_start()?;
        let request = CheckoutRequest {
            suite: &self.suite,
            selection: &Selection::of_ids(vec![self.request.case.runner_id()]),
            timeout: self.request.timeout,
            switches: Switches::default(),
            step: "base",
        };
        let run = run_in_checkout(&checkout, self.job, &request)?;
        let Some(trial) = self.trial_of_case(run.trials) else {
            self.result.problems = run.runner_problems;
            return Ok(format!(
                "it has no result on {revision}: it is new, or does not run there"
            ));
        };
        let mut doubts = run.isolation_warnings;
        if !self.suite.runs_the_code_in_its_folder() {
            doubts.push("a configured command may run an installed copy of the project".to_owned());
        }
        self.result.fails_on_base = Some(trial.outcome.is_red());
        self.result.certain = Some(doubts.is_empty());
        let mut finding = match &trial.failure {
            Some(failure) => format!(
                "it already fails on {revision}: {}",
                text::clip(failure.headline().lines().next().unwrap_or_default(), 200)
            ),
            None => format!("run alone, it passes on {revision}"),
        };
        if !doubts.is_empty() {
            finding += &format!(
                ". It is not certain that the old code was what ran: {}",
                doubts.join("; ")
            );
        }
        Ok(finding)
    }

    /// The case's trial after some other tests, on the project as it was when the probe began.
    fn try_after(&mut self, before: &[RunnerId]) -> Result<Trial> {
        self.count_start()?;
        let starts = self.result.runner_starts;
        let selection = Selection::of_ids([before, &[self.request.case.runner_id()]].concat());
        let invocation = Invocation {
            workspace: self.workspace,
            tree: self.watch.current(),
            suite: &self.suite,
            selection: &selection,
            guidance: Guidance::NONE,
            mode: RunMode::Sequence(&selection.ids),
            switches: Switches::default(),
            timeout: self.request.timeout.unwrap_or_else(|| self.suite.timeout()),
            stop: &self.job.stop,
            log: self.job.dir.join(format!("start{starts}.log")),
            checkout: None,
        };
        let mut reported: Vec<RunnerTrial> = Vec::new();
        let outcome = self.suite.runner.run(&invocation, &mut reported)?;
        let pass = if starts == 1 || !before.is_empty() {
            Pass::First
        } else {
            Pass::Repeat
        };
        let changed = self
            .watch
            .changed_inputs(self.workspace.root(), &outcome.wrote, pass);
        if !changed.is_empty() {
            self.job.store.mark_trials_stale(&self.job.run)?;
            return Err(proof::stale(&changed));
        }
        let trials = reported
            .into_iter()
            .map(|trial| trial.in_suite(&self.suite.name));
        let Some(trial) = self.trial_of_case(trials) else {
            return Err(outcome.problems.into_iter().next().unwrap_or_else(|| {
                Problem::new(
                    ProblemCode::UnknownCase,
                    "the runner gave no result for the case",
                    "Call run_tests to see what is there now.",
                )
            }));
        };
        if let Some(failure) = &trial.failure {
            self.result.signature = Some(signature(failure));
        }
        Ok(trial)
    }

    fn count_start(&mut self) -> Result<()> {
        let done = self.result.runner_starts;
        self.result.runner_starts += 1;
        self.job.report(Progress {
            done,
            ..Progress::at(format!("{} probe", self.request.probe))
        })
    }

    /// The case's file stands for it when that does not load. A skip is no trial.
    fn trial_of_case(&self, trials: impl IntoIterator<Item = Trial>) -> Option<Trial> {
        let case = &self.request.case;
        trials
            .into_iter()
            .find(|trial| {
                trial.case == *case
                    || trial.outcome == Outcome::Error && case.is_within(&trial.case)
            })
            .filter(|trial| trial.outcome != Outcome::Skip)
    }
}
