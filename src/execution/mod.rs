//! Makes a test run: the first pass over each suite, then reruns of what was red.
//! It observes and records. Labels come later, from `triage`.

mod classification;
mod diagnosis;
mod elsewhere;
mod first_pass;
mod history;
mod import;
mod names;
mod project_files;
mod proof;
pub mod quarantine;
mod record;
mod reruns;
mod selection;
mod staleness;
mod summary;
mod surroundings;

use std::time::Duration;

pub use classification::classify;
pub use diagnosis::{Diagnosis, Probe, ProbeRequest, start_probe};
pub use elsewhere::{Visit, visit};
pub use import::start_import;
pub use names::match_name;
pub use record::TestRecord;
pub use selection::{Wish, choose_suites};
pub use summary::{FailedCase, Group, RunSummary, Scope};

use crate::jobs::{self, Job, Ticket};
use crate::model::{Result, RunKind, digest};
use crate::runners::{self, Focus, Selection, Start, Suite, find_suites};
use crate::store::{NewRun, Store};
use crate::triage::RedCase;
use crate::workspace::config::Config;
use crate::workspace::{Workspace, is_scratch_file, is_source_file};
use quarantine::Quarantine;
use selection::Plan;
use staleness::TreeWatch;

/// Each red case gets at least this many further trials.
pub const MIN_RERUNS: u32 = 2;

#[derive(Debug, Clone)]
pub struct TestRequest {
    pub wish: Wish,
    pub reruns: u32,
    /// Overrides each suite's own.
    pub timeout: Option<Duration>,
}

impl TestRequest {
    /// Some suites, whole. With none, all.
    pub fn of_suites(suites: &[String]) -> Self {
        let wish = Wish {
            suites: suites.to_vec(),
            ..Wish::default()
        };
        Self {
            wish,
            reruns: MIN_RERUNS,
            timeout: None,
        }
    }
}

/// Starts a test run, or joins the running one that the same request started on the same code.
pub fn start_tests(workspace: &Workspace, request: TestRequest) -> Result<(Store, Ticket)> {
    let config = Config::load(workspace)?;
    let suites = find_suites(workspace, &config)?;
    let plan = Plan::new(workspace, suites, &request.wish)?;
    let quarantine = Quarantine::load(workspace)?;

    let store = Store::open(&workspace.state_dir())?;
    let tree = workspace.snapshot();
    let (declared, known) = (config.output_globs()?, history::known_outputs(&store)?);
    // Any other change may be an edit, which the running job has not seen.
    let inputs = tree.hash(|path| {
        is_source_file(path)
            || !is_scratch_file(path) && !declared.is_match(path) && !known.contains(path)
    });
    let request_key = digest([format!("{request:?}"), inputs]);
    let watch = TreeWatch::new(tree, declared, known);
    let mut record = TestRecord::new(&plan, request.reruns);
    if record.full && config.suites.is_empty() {
        record.not_run = runners::unrun(workspace);
        record.full = record.not_run.is_empty();
    }
    let new = NewRun {
        kind: RunKind::Tests,
        request_key: &request_key,
        record: &record.clone(),
    };
    let own_workspace = workspace.clone();
    let ticket = jobs::start(workspace, &store, &new, move |job| {
        let execution = Execution {
            workspace: &own_workspace,
            job,
            request,
            record,
            watch,
            quarantine,
        };
        execution.run(plan)
    })?;
    Ok((store, ticket))
}

/// A test run in the making.
struct Execution<'a> {
    workspace: &'a Workspace,
    job: &'a Job,
    request: TestRequest,
    record: TestRecord,
    watch: TreeWatch,
    quarantine: Quarantine,
}

impl Execution<'_> {
    fn run(mut self, plan: Plan) -> Result<()> {
        let parts = self.resolve(plan)?;
        let passes = self.first_pass(parts)?;
        if self.record.first_pass_done {
            for pass in &passes {
                self.rerun_red_cases(pass)?;
            }
        }
        let red = RedCase::gather(self.job.store.red_and_further_trials(&self.job.run)?);
        let excused = red
            .iter()
            .filter(|case| self.quarantine.excuses(case.id(), &case.failure()));
        self.record.quarantined = excused.map(|case| case.id().to_owned()).collect();
        self.save()
    }

    fn save(&mut self) -> Result<()> {
        let (store, run) = (&self.job.store, &self.job.run);
        let tree_hash = self.watch.stamp(&mut self.record);
        store.atomically(|| {
            store.save_tree_hash(run, &tree_hash)?;
            store.save_record(run, &self.record)
        })
    }

    /// A start of `suite` whose log is named after `step`.
    fn start<'s>(&'s self, suite: &'s Suite, selection: &'s Selection, step: &str) -> Start<'s> {
        Start {
            workspace: self.workspace,
            tree: self.watch.current(),
            suite,
            selection,
            focus: Focus::Whole,
            timeout: self.request.timeout.unwrap_or_else(|| suite.timeout()),
            stop: &self.job.stop,
            log: self
                .job
                .dir
                .join(format!("{}.{step}.log", suite.name.replace('/', "+"))),
            original_root: None,
        }
    }

    fn is_stopped(&self) -> bool {
        self.job.stop.reason().is_some()
    }
}
