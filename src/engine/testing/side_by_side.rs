//! Runs suites, and the shards of a long one, at the same time. Only testloop.toml turns that on.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use super::affected::Record;
use super::selection::SuiteSelection;
use super::{Reuse, TestRun};
use crate::base::types::{Progress, Purpose, Result, RunnerId, RunnerTrial, text};
use crate::engine::inputs::Writes;
use crate::engine::jobs::{cores, in_parallel};
use crate::engine::runners::{Guidance, Invocation, InvocationOutcome};

/// Each shard starts and collects anew, which a shorter suite does not repay.
const MIN_MS_TO_SHARD: u64 = 2000;

/// A suite's first pass, before any of it is stored.
pub struct Prepared {
    pub trials: Vec<RunnerTrial>,
    pub outcome: InvocationOutcome,
    pub duration: Duration,
    pub shards: usize,
}

impl TestRun<'_> {
    /// Runs what may run at once. The other suites get `None`, and run in turn afterwards.
    pub(super) fn run_side_by_side(
        &mut self,
        selections: &[SuiteSelection],
    ) -> Result<Vec<Option<Result<Prepared>>>> {
        let mut prepared: Vec<_> = selections.iter().map(|_| None).collect();
        let switches = self.request.switches;
        if switches.fail_fast || switches.update_snapshots {
            return Ok(prepared);
        }
        let mut together = Vec::new();
        let mut batches = Vec::new();
        for (index, selected) in selections.iter().enumerate() {
            let can_start = selected.needs_a_runner() && selected.selection.keyword.is_none();
            let wants_to = selected.suite.config.parallel == Some(true)
                || selected.suite.config.shards.is_some();
            if !(can_start && wants_to) || selected.suite.obstacle().is_some() {
                continue;
            }
            let starts = self
                .shards_of(selected)
                .into_iter()
                .map(|shard| (index, shard));
            match selected.suite.config.parallel {
                Some(true) => together.extend(starts),
                _ => batches.push(Vec::from_iter(starts)),
            }
        }
        batches.push(together);
        for batch in batches.iter().filter(|batch| batch.len() > 1) {
            self.run_batch(selections, batch, &mut prepared)?;
        }
        Ok(prepared)
    }

    /// `batch` has each start's suite, by its place among `selections`.
    fn run_batch(
        &mut self,
        selections: &[SuiteSelection],
        batch: &[(usize, Guidance)],
        prepared: &mut [Option<Result<Prepared>>],
    ) -> Result<()> {
        let mut names: Vec<_> = batch
            .iter()
            .map(|(index, _)| &selections[*index].suite.name)
            .collect();
        names.dedup();
        let mut progress = Progress {
            total: Some(batch.len()),
            ..Progress::at(format!("running {} side by side", text::some_of(&names, 4)))
        };
        self.job.report(progress.clone())?;
        let starts = batch.iter().enumerate().map(|(number, (index, guidance))| {
            let SuiteSelection {
                suite, selection, ..
            } = &selections[*index];
            let invocation = self.invocation(suite, selection, &format!("first{}", number + 1));
            (
                *index,
                Invocation {
                    guidance,
                    ..invocation
                },
            )
        });
        let mut writes = Writes {
            are_complete: true,
            ..Writes::default()
        };
        let work = |(): &mut (), (index, invocation): &(usize, Invocation)| {
            Some((*index, run(invocation)))
        };
        in_parallel(&Vec::from_iter(starts), cores(), work, |finished| {
            for (index, one) in finished {
                one.iter().for_each(|one| writes.add(&one.outcome.wrote));
                prepared[index] = Some(match prepared[index].take() {
                    Some(earlier) => earlier.and_then(|earlier| Ok(joined(earlier, one?))),
                    None => one,
                });
                progress.done += 1;
            }
            self.job.report(progress.clone())
        })?;
        self.look_at_the_project(&writes);
        Ok(())
    }

    /// One for a suite that is not sharded. Shards hide what one file's tests leave behind for
    /// another's, so a run that is to close a change has none.
    fn shards_of(&self, selected: &SuiteSelection) -> Vec<Guidance> {
        let wanted = selected.suite.config.shards.unwrap_or(1).min(cores());
        let may_shard = wanted > 1
            && selected.selection.is_everything()
            && self.request.reuse != Reuse::GreenRuns;
        let record = may_shard.then(|| Record::load(self.workspace, &selected.suite.name));
        let mut times: BTreeMap<RunnerId, u64> = BTreeMap::new();
        for (id, case) in record
            .flatten()
            .map(|record| record.cases)
            .unwrap_or_default()
        {
            if selected
                .narrowed
                .as_ref()
                .is_none_or(|narrowed| !narrowed.reused.contains(&id))
            {
                *times.entry(id.container().into()).or_default() += case.duration_ms + 1;
            }
        }
        if times.len() < 2 || times.values().sum::<u64>() < MIN_MS_TO_SHARD {
            return vec![selected.guidance.clone()];
        }
        let shares = balanced(&times, wanted.min(times.len()));
        let shard = |(number, own): (usize, &Vec<RunnerId>)| {
            let mut guidance = selected.guidance.clone();
            guidance
                .passed_over
                .extend(times.keys().filter(|file| !own.contains(file)).cloned());
            // The first also runs the files that are new.
            if number > 0 {
                guidance.only_files.clone_from(own);
            }
            guidance
        };
        shares.iter().enumerate().map(shard).collect()
    }
}

/// Gives each file, longest first, to the share that is shortest so far.
fn balanced(times: &BTreeMap<RunnerId, u64>, count: usize) -> Vec<Vec<RunnerId>> {
    let mut files = Vec::from_iter(times);
    files.sort_by_key(|(_, time)| Reverse(**time));
    let mut shares = vec![(0, Vec::new()); count];
    for (file, time) in files {
        if let Some((total, share)) = shares.iter_mut().min_by_key(|(total, _)| *total) {
            *total += time;
            share.push(file.clone());
        }
    }
    shares.into_iter().map(|(_, share)| share).collect()
}

fn run(invocation: &Invocation) -> Result<Prepared> {
    let began = Instant::now();
    let mut trials = Vec::new();
    let outcome = invocation.suite.runner.run(invocation, &mut trials)?;
    Ok(Prepared {
        trials,
        outcome,
        duration: began.elapsed(),
        shards: 1,
    })
}

fn joined(mut all: Prepared, mut shard: Prepared) -> Prepared {
    // Each shard reports a new file that does not load.
    let known: HashSet<_> = all.trials.iter().map(|trial| &trial.case).collect();
    shard
        .trials
        .retain(|trial| trial.purpose != Purpose::First || !known.contains(&trial.case));
    all.trials.append(&mut shard.trials);
    all.outcome.add(shard.outcome);
    all.outcome.notes.sort();
    all.outcome.notes.dedup();
    all.duration += shard.duration;
    all.shards += 1;
    all
}
