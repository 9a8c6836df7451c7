//! Makes a test run. It observes and records; labels come later, from `triage`.
//!
//! A run has three steps. `selection` turns what the caller asked for into cases of each suite.
//! `first_pass` runs each suite once, apart from what `reuse` takes from earlier runs, and that alone
//! decides each case's outcome. `reruns` then tries the red cases again, only to see whether they
//! flip. A `TreeWatch` looks at the project after each start of a runner, so that a result on edited
//! files is marked stale.

mod affected;
mod changing_ids;
mod checkout_run;
mod ci_history;
mod classification;
mod diagnosis;
mod environment;
mod fingerprint;
mod first_pass;
mod globs;
mod green_run;
mod history;
mod import;
mod installed;
mod keyword;
pub mod lookup;
mod missing_ids;
mod names;
mod project_files;
mod proof;
pub mod quarantine;
mod record;
mod reruns;
mod reuse;
mod scout;
mod selection;
mod side_by_side;
mod silent_paths;
mod store_sink;
mod summary;

use std::sync::Arc;
use std::time::Duration;

pub use affected::{Reach, reach_of_versions};
pub use checkout_run::{CheckoutRequest, CheckoutRun, run_in_checkout};
pub use ci_history::{ImportedHistory, import_history, reported_flips};
pub use classification::classify;
pub use diagnosis::{Diagnosis, Probe, ProbeRequest, start_probe};
pub use environment::CommandEnvironment;
pub use import::start_import;
pub use names::match_name;
pub use record::TestRecord;
pub use reuse::Reuse;
pub use selection::{TestFilter, choose_suites};
pub use summary::{FailedCase, RunSummary, Scope, early_end};

use crate::analysis::triage::RedCase;
use crate::base::store::{NewRun, Store};
use crate::base::types::{ProblemCode, Result, RunKind, digest};
use crate::base::workspace::config::Config;
use crate::base::workspace::{Snapshot, Workspace};
use crate::engine::inputs::{Inputs, TreeWatch};
use crate::engine::jobs::{self, Job, StartedJob};
use crate::engine::runners::{
    Guidance, Invocation, RunMode, Selection, Suggestion, Suite, Survey, Switches,
};
use quarantine::Quarantine;
use selection::Plan;

/// Each red case gets at least this many further trials.
pub const MIN_RERUNS: u32 = 2;

#[derive(Debug, Clone)]
pub struct TestRequest {
    pub filter: TestFilter,
    pub switches: Switches,
    pub reuse: Reuse,
    pub reruns: u32,
    /// Overrides each suite's own.
    pub timeout: Option<Duration>,
}

impl TestRequest {
    /// A complete run of some suites, made now or earlier. With none, all.
    pub fn of_suites(suites: &[String]) -> Self {
        let filter = TestFilter {
            suites: suites.to_vec(),
            ..TestFilter::default()
        };
        Self {
            filter,
            switches: Switches::default(),
            reuse: Reuse::GreenRuns,
            reruns: MIN_RERUNS,
            timeout: None,
        }
    }
}

/// Starts a test run, or joins the running one that the same request started on the same code.
pub fn start_tests(workspace: &Workspace, request: TestRequest) -> Result<StartedJob> {
    let config = Config::load(workspace)?;
    let tree = Arc::new(workspace.snapshot());
    let survey = Survey::of_snapshot(workspace, &config, &tree)?;
    start_tests_on(workspace, &config, survey, tree, request)
}

/// The same for a caller that has read the project already.
pub fn start_tests_on(
    workspace: &Workspace,
    config: &Config,
    survey: Survey,
    tree: Arc<Snapshot>,
    request: TestRequest,
) -> Result<StartedJob> {
    survey.require(workspace, &request.filter.suites, &request.filter.tests)?;
    let set_aside = survey.not_run();
    let note_on_disabled = survey.note_on_disabled();
    let runners = survey.suites.iter().map(|suite| suite.runner);
    let extensions = runners
        .flat_map(|runner| runner.test_extensions())
        .copied()
        .collect();
    let plan = Plan::new(workspace, survey.suites, &request)?;
    let quarantine = Quarantine::load(workspace)?;

    let store = Store::open(&workspace.state_dir())?;
    workspace.cache_if_first(&tree);
    let inputs = Inputs::load(config, &store, RunKind::Tests)?;
    let request_key = digest([format!("{request:?}"), inputs.job_key(&tree)]);
    let watch = TreeWatch::new(inputs, tree);
    let updates_snapshots = request.switches.update_snapshots;
    let mut record = TestRecord {
        full: plan.is_full,
        reruns: if updates_snapshots { 0 } else { request.reruns },
        updates_snapshots,
        ..TestRecord::default()
    };
    if request.filter.suites.is_empty() && request.filter.tests.is_empty() {
        record.not_run = set_aside;
        record.notes.extend(note_on_disabled);
    }
    if record.full {
        record
            .not_run
            .extend(survey.suggestions.iter().map(Suggestion::what_is_not_run));
        record.full = record.not_run.is_empty();
    }
    record
        .notes
        .extend(note_about_git(workspace, watch.at_start()));
    let new_run = NewRun {
        kind: RunKind::Tests,
        request_key: &request_key,
        record: &record.clone(),
    };
    let job_workspace = workspace.clone();
    let ticket = jobs::start(workspace, &store, &new_run, move |job| {
        let run = TestRun {
            workspace: &job_workspace,
            job,
            request,
            record,
            watch,
            extensions,
            began: jiff::Timestamp::now(),
        };
        run.execute(plan, &quarantine)
    })?;
    Ok(StartedJob { store, ticket })
}

/// Tests need no git, but without it the files that are tracked although ignored go unwatched.
fn note_about_git(workspace: &Workspace, tree: &Snapshot) -> Option<String> {
    if tree.has_answer_from_git() {
        return None;
    }
    let obstacle = workspace.git().obstacle()?;
    (obstacle.code == ProblemCode::DubiousOwnership).then(|| obstacle.to_string())
}

/// A test run in the making.
struct TestRun<'a> {
    workspace: &'a Workspace,
    job: &'a Job,
    request: TestRequest,
    record: TestRecord,
    watch: TreeWatch,
    /// Of the code that the project's suites test, whether or not they run now.
    extensions: Vec<&'static str>,
    began: jiff::Timestamp,
}

impl TestRun<'_> {
    fn execute(mut self, plan: Plan, quarantine: &Quarantine) -> Result<()> {
        let mut selections = self.resolve(plan)?;
        self.plan_reuse(&mut selections)?;
        let first_passes = self.first_pass(selections)?;
        if self.record.first_pass_done && self.record.reruns > 0 {
            for first_pass in &first_passes {
                self.rerun_red_cases(first_pass)?;
            }
        }
        let red = RedCase::gather(self.job.store.red_and_further_trials(&self.job.run)?);
        self.record.quarantined = red
            .iter()
            .filter(|case| quarantine.excuses(case.id(), &case.failure()))
            .map(|case| case.id().clone())
            .collect();
        self.save()
    }

    fn save(&mut self) -> Result<()> {
        self.record.watch.outputs.clone_from(self.watch.outputs());
        self.record.rewritten_sources = self.watch.rewritten_sources().iter().cloned().collect();
        let store = &self.job.store;
        let tree_hash = self.watch.tree_hash();
        store.atomically(|| {
            store.save_tree_hash(&self.job.run, &tree_hash)?;
            store.save_record(&self.job.run, &self.record)
        })
    }

    fn timeout_of(&self, suite: &Suite) -> Duration {
        self.request.timeout.unwrap_or_else(|| suite.timeout())
    }

    /// A start of `suite` whose log is named after `step`.
    fn invocation<'s>(
        &'s self,
        suite: &'s Suite,
        selection: &'s Selection,
        step: &str,
    ) -> Invocation<'s> {
        Invocation {
            workspace: self.workspace,
            tree: self.watch.current(),
            suite,
            selection,
            guidance: Guidance::NONE,
            mode: RunMode::Whole,
            switches: Switches::default(),
            timeout: self.timeout_of(suite),
            stop: &self.job.stop,
            log: suite.log_path(&self.job.dir, step),
            checkout: None,
        }
    }
}
