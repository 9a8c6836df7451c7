//! Faults in the gates' configuration that no single diff would show.

use super::plan::unknown_check;
use crate::model::Problem;
use crate::workspace::PathIndex;
use crate::workspace::config::{Config, Risk};

pub fn audit(config: &Config, suites: &[String], files: &[&str]) -> Vec<Problem> {
    let surfaces = config.surfaces.iter().flat_map(|(name, it)| {
        it.paths
            .iter()
            .map(move |glob| (format!("the surface {name}"), glob))
    });
    let checks = config.checks.iter().flat_map(|(name, it)| {
        it.glob
            .iter()
            .chain(&it.files)
            .chain(&it.cases)
            .map(move |glob| (format!("the check {name}"), glob))
    });
    let globs: Vec<_> = surfaces.chain(checks).collect();
    let (index, mut is_live) = (
        PathIndex::new(globs.iter().map(|(_, glob)| *glob).enumerate()),
        vec![false; globs.len()],
    );
    files
        .iter()
        .flat_map(|file| index.owners(file))
        .for_each(|at| is_live[at] = true);
    let dead = globs.iter().zip(is_live).filter(|(_, is_live)| !is_live);
    let mut problems: Vec<_> = dead
        .map(|((owner, glob), _)| dead_glob(owner, glob))
        .collect();

    for (name, surface) in &config.surfaces {
        let named = || surface.checks.iter().chain(&surface.any_of);
        problems.extend(
            named()
                .filter(|it| !config.checks.contains_key(*it))
                .map(|it| unknown_check(config, name, it)),
        );
        if named()
            .filter_map(|it| config.checks.get(it))
            .all(|check| check.is_advisory())
        {
            let cause = format!(
                "the {}surface {name} has no check that can fail",
                if surface.risk == Risk::High {
                    "high-risk "
                } else {
                    ""
                }
            );
            problems.push(Problem::new("surface-unchecked", cause, "Give it one."));
        }
    }
    for (name, suite) in config
        .checks
        .iter()
        .filter_map(|(name, it)| Some((name, it.suite.as_ref()?)))
    {
        let cause = format!("the check {name} names `{suite}`, which is no suite");
        problems.extend(
            (!suites.contains(suite))
                .then(|| Problem::new("unknown-suite", cause, "project_status lists them.")),
        );
    }
    problems
}

pub fn dead_glob(owner: &str, glob: &str) -> Problem {
    Problem::new(
        "dead-glob",
        format!("`{glob}` of {owner} matches no file"),
        "Correct it, or remove it.",
    )
}
