//! Finds mutants of the changed lines with which every test passes.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Subject;
use super::changed_code::ChangedStatement;
use super::lab::{Experiment, Lab, Obstacle};
use super::result::{Proof, Survivor};
use super::untested::Stage;
use crate::analysis::languages::rewriting::Mutant;
use crate::base::types::{Result, text};

/// Unless a threshold asks for all.
const MAX_MUTANTS: usize = 12;
const MAX_SURVIVORS: usize = 5;
/// A mutant hangs when it takes so many times as long as its tests did, and this much longer.
const HANG_FACTOR: u32 = 3;
const HANG_MARGIN: Duration = Duration::from_secs(1);

struct Candidate<'s, 'a> {
    /// That of its statement, among the changed ones.
    place: usize,
    changed: &'s ChangedStatement<'a>,
    mutant: Mutant,
}

enum Fate {
    Caught,
    Survived,
    /// It did not build, or its statement did not run.
    Void,
    Untried(Obstacle),
}

pub fn find(
    subject: &Subject,
    lab: &mut Lab,
    stages: &[Stage],
    tries_all: bool,
    proof: &mut Proof,
) -> Result<()> {
    let mut candidates = candidates(subject, stages);
    if !tries_all {
        candidates.truncate(MAX_MUTANTS);
    }
    for (tried, candidate) in candidates.iter().enumerate() {
        match fate(subject, lab, stages, candidate)? {
            Fate::Caught => proof.caught += 1,
            Fate::Survived => proof.survivors.push(candidate.as_survivor()),
            Fate::Void => {}
            Fate::Untried(obstacle) => {
                lab.note(&text::counted(candidates.len() - tried, "mutant"), obstacle);
                break;
            }
        }
        if proof.survivors.len() == MAX_SURVIVORS && !tries_all {
            break;
        }
    }
    proof.mutants = proof.caught + proof.survivors.len();
    Ok(())
}

/// One for each line of the statements that run, the most telling first.
fn candidates<'s, 'a>(subject: &'s Subject<'a>, stages: &[Stage]) -> Vec<Candidate<'s, 'a>> {
    let run: BTreeSet<_> = stages
        .iter()
        .flat_map(|stage| &stage.statements)
        .flatten()
        .collect();
    let mut candidates = Vec::new();
    for &&place in &run {
        let changed = &subject.code.statements[place];
        // A branch that no test takes is listed as untested, and one more test mends both.
        let next = subject.code.statements.get(place + 1);
        let follows = |next: &ChangedStatement| {
            std::ptr::eq(next.file, changed.file)
                && next.statement.line == changed.statement.line + 1
        };
        if next.is_some_and(follows)
            && !run.contains(&(place + 1))
            && changed.statement.is_in_a_function()
        {
            continue;
        }
        let mutants = changed
            .statement
            .mutants(&changed.file.added_lines)
            .into_iter();
        candidates.extend(mutants.map(|mutant| Candidate {
            place,
            changed,
            mutant,
        }));
    }
    candidates.sort_by_key(|candidate| candidate.mutant.rank);
    let mut lines = BTreeSet::new();
    candidates.retain(|own| lines.insert((&own.changed.file.change.path, own.mutant.line)));
    candidates
}

fn fate(subject: &Subject, lab: &mut Lab, stages: &[Stage], candidate: &Candidate) -> Result<Fate> {
    let file = candidate.changed.file;
    let fault = vec![candidate.mutant.splice.clone()];
    let reaching = subject.cases_reaching(&[(file.change, &file.now.with(fault.clone()))])?;
    let mut has_run = false;
    for stage in stages {
        let cases = &stage.cases & &reaching;
        let passes_it_by = stage
            .statements
            .as_ref()
            .is_some_and(|run| !run.contains(&candidate.place));
        if cases.is_empty() || passes_it_by {
            continue;
        }
        // The probe confirms that this very file was loaded.
        let probe = file
            .now
            .probes(&[(&candidate.changed.statement, lab.mark(0))]);
        let mutated = file
            .now
            .reporting(lab.folder(), [probe, fault.clone()].concat());
        let experiment = Experiment {
            fail_fast: true,
            patience: Some(stage.took * HANG_FACTOR + HANG_MARGIN),
            ..Experiment::new(
                "trying a mutant",
                vec![(&file.change.path, mutated)],
                &cases,
            )
        };
        let seen = match lab.run(experiment)? {
            Ok(seen) => seen,
            Err(Obstacle::Hung) => return Ok(Fate::Caught),
            Err(Obstacle::OutOfTime) => return Ok(Fate::Untried(Obstacle::OutOfTime)),
            // A build or a linter refused it.
            Err(Obstacle::DidNotBuild | Obstacle::Other(_)) => return Ok(Fate::Void),
        };
        has_run |= seen.marks.contains_key(&0);
        if !cases.iter().all(|id| seen.replayed.has_passed(id)) {
            return Ok(if has_run { Fate::Caught } else { Fate::Void });
        }
    }
    Ok(if has_run { Fate::Survived } else { Fate::Void })
}

impl Candidate<'_, '_> {
    fn as_survivor(&self) -> Survivor {
        let [before, after] =
            [&self.mutant.before, &self.mutant.after].map(|line| text::clip(line, 300));
        Survivor {
            path: self.changed.file.change.path.clone(),
            line: self.mutant.line,
            diff: format!("-{before}\n+{after}"),
            test: format!("a test {}", self.mutant.test),
        }
    }
}
