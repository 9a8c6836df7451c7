//! Runs a cycle's suites, and keeps what each run saw together with the files that it saw.

use std::collections::{BTreeMap, BTreeSet};

use super::files::{Files, freeze};
use super::guard::{Cases, Seen, ids};
use super::state::{Cycle, Sighting, name_of};
use crate::execution::{self, RunSummary, TestRecord, TestRequest};
use crate::jobs::{Job, Ticket};
use crate::model::{FailureKind, Outcome, Problem, Result, Run, RunStatus, case_id};
use crate::runners::{SuiteSpec, find_suites};
use crate::store::Store;
use crate::triage::RedCase;
use crate::workspace::config::Config;
use crate::workspace::{Frozen, Workspace};

/// Starts a test run. An open cycle keeps the files as they are, to pin what turns out red.
pub fn start_watched_tests(workspace: &Workspace, request: TestRequest) -> Result<(Store, Ticket)> {
    let Some(cycle) = Cycle::if_open(&Store::open_to_read(&workspace.state_dir())?)? else {
        return execution::start_tests(workspace, request);
    };
    let (store, tree) = (
        Store::open(&workspace.state_dir())?,
        freeze(workspace, &workspace.snapshot()),
    );
    let baseline = cycle.baseline(&store)?.tree;
    tree.keep(&store, workspace.root(), baseline.differences(&tree))?;
    let (_, ticket) = execution::start_tests(workspace, request)?;
    note(
        &store,
        &cycle,
        Sighting::new(&ticket.run_id, &baseline, &tree),
    )?;
    Ok((store, ticket))
}

fn note(store: &Store, cycle: &Cycle, sighting: Sighting) -> Result<()> {
    store.atomically(|| {
        let mut sightings = cycle.sightings(store)?;
        sightings
            .0
            .retain(|earlier| earlier.run_id != sighting.run_id);
        sightings.0.push(sighting);
        store.save_document(&name_of(cycle.number), &sightings)
    })
}

/// The project as it is, and a full run of it.
pub struct Present {
    pub tree: Frozen,
    pub config: Config,
    pub suites: Vec<SuiteSpec>,
    /// `None` when the project has no suite.
    pub run: Option<Observed>,
}

/// What one test run saw.
pub struct Observed {
    pub run: Run,
    pub summary: RunSummary,
    pub record: TestRecord,
    pub red: Vec<RedCase>,
    pub cases: Cases,
}

impl Present {
    /// `earlier` is a tree whose content is kept already. The run becomes a sighting of `cycle`.
    pub fn observe(
        workspace: &Workspace,
        job: &Job,
        chosen: &[String],
        (earlier, cycle): (&Frozen, Option<&Cycle>),
    ) -> Result<Self> {
        let (config, snapshot) = (Config::load(workspace)?, workspace.snapshot());
        let tree = freeze(workspace, &snapshot);
        tree.keep(&job.store, workspace.root(), earlier.differences(&tree))?;
        let mut suites = find_suites(workspace, &config)?;
        suites.retain(|suite| chosen.is_empty() || chosen.contains(&suite.name));
        let suites: Vec<_> = suites
            .iter()
            .map(|suite| SuiteSpec::of(workspace, suite))
            .collect();
        if suites.is_empty() {
            return Ok(Self {
                tree,
                config,
                suites,
                run: None,
            });
        }
        let names = suites
            .iter()
            .map(|suite| suite.name.clone())
            .filter(|_| !chosen.is_empty());
        let request = TestRequest::of_suites(&names.collect::<Vec<_>>());
        let (_, ticket) = execution::start_tests(workspace, request)?;
        if let Some(cycle) = cycle {
            note(
                &job.store,
                cycle,
                Sighting::new(&ticket.run_id, earlier, &tree),
            )?;
        }
        let mut run = Observed::read(&job.store, job.wait_for(&ticket)?, true)?;
        let is_this_tree =
            run.run.tree_hash == Some(run.record.tree_hash(&snapshot, &config.output_globs()?));
        if run.run.status != RunStatus::Finished {
            let cause = format!("its test run, {}, was {}", run.run.id, run.run.status);
            run.summary.problems = vec![Problem::new(
                run.run.status.as_str(),
                cause,
                "Call it again.",
            )];
        } else if !is_this_tree && run.record.changed_inputs.is_empty() {
            run.summary.problems.push(moved());
        }
        Ok(Self {
            tree,
            config,
            suites,
            run: Some(run),
        })
    }

    /// The size and time of each program that is installed inside the project.
    pub fn programs(&self, workspace: &Workspace) -> BTreeMap<String, String> {
        let program = |suite: &SuiteSpec| {
            let word = suite
                .command
                .iter()
                .find(|it| it.contains("node_modules/") || it.contains("venv/"))?;
            let metadata = workspace
                .root()
                .join(&suite.folder)
                .join(word)
                .metadata()
                .ok()?;
            Some((
                word.clone(),
                format!("{} {:?}", metadata.len(), metadata.modified().ok()?),
            ))
        };
        self.suites.iter().filter_map(program).collect()
    }
}

pub fn moved() -> Problem {
    Problem::new(
        "stale",
        "files changed while the cycle looked at them",
        "Call it again, and edit nothing meanwhile.",
    )
}

impl Observed {
    /// Without `with_passes`, only the red cases are read.
    pub fn read(store: &Store, run: Run, with_passes: bool) -> Result<Self> {
        let (summary, red) = RunSummary::with_red_cases(store, &run)?;
        let outcomes = if with_passes {
            store.first_outcomes(&run)?
        } else {
            Vec::new()
        };
        let mut cases: Cases = outcomes
            .into_iter()
            .map(|(id, it)| (id, Seen::new(it)))
            .collect();
        for case in red.iter().filter(|case| !case.first.stale) {
            let trial = crate::model::Trial {
                failure: Some(case.failure().into()),
                ..case.first.clone()
            };
            cases.insert(trial.case.clone(), Seen::of(&trial));
        }
        Ok(Self {
            record: run.record()?,
            run,
            summary,
            red,
            cases,
        })
    }

    /// Its cases, with the tests that some files declare in place of what did not load or build.
    pub fn with_unbuilt(
        &self,
        files: &Files,
        (tree, paths): (&Frozen, &BTreeSet<&str>),
        suites: &[SuiteSpec],
    ) -> Result<Cases> {
        let mut cases = self.cases.clone();
        let unloaded = self
            .red
            .iter()
            .filter(|case| case.failure().kind == FailureKind::Load);
        let unloaded: Vec<_> = unloaded.map(RedCase::id).collect();
        for suite in suites {
            let is_complete = self
                .record
                .suites
                .iter()
                .all(|it| it.name != suite.name || it.complete);
            let its_unloaded = || {
                unloaded
                    .iter()
                    .filter(|id| id.starts_with(&case_id(&suite.name, "")))
            };
            if is_complete && its_unloaded().count() == 0 {
                continue;
            }
            let mut declared = files.declared(tree, suite, paths.iter().copied(), &self.cases)?;
            declared.retain(|id, _| {
                !is_complete || its_unloaded().any(|file| id.starts_with(&format!("{file}::")))
            });
            for file in its_unloaded() {
                let members: Vec<_> = ids::starting_with(&declared, &format!("{file}::"))
                    .map(str::to_owned)
                    .collect();
                let failure = cases.get(*file).and_then(|seen| seen.failure.clone());
                for id in &members {
                    cases.remove(*file);
                    let member = declared
                        .get_mut(id)
                        .filter(|seen| seen.outcome != Outcome::Skip);
                    member
                        .into_iter()
                        .for_each(|seen| seen.failure.clone_from(&failure));
                }
            }
            cases.extend(declared);
        }
        Ok(cases)
    }
}
