//! Faults in the gates' configuration that no single diff would show.

use super::plan::{can_fail, risk_in_words, unknown_check};
use super::result::{GateRun, GateVerdict, Stage};
use crate::base::types::{Problem, ProblemCode, Result};
use crate::base::workspace::config::Config;
use crate::base::workspace::{PathIndex, Snapshot, Workspace};
use crate::engine::runners::{Alias, Survey};

pub fn audit(workspace: &Workspace, stage: Stage) -> Result<GateRun> {
    let config = Config::load(workspace)?;
    let survey = Survey::of(workspace, &config)?;
    let mut problems = dead_globs(&config, &workspace.snapshot());
    problems.extend(surface_problems(&config));
    problems.extend(unknown_suites(workspace, &config, &survey));
    if config.checks.is_empty() {
        problems.push(Problem::new(
            ProblemCode::NoChecks,
            "there is no check",
            "`testloop init` writes a start.",
        ));
    }
    let verdict = if problems.is_empty() {
        GateVerdict::Passed
    } else {
        GateVerdict::Failed
    };
    Ok(GateRun {
        stage,
        is_audit: true,
        verdict: Some(verdict),
        problems,
        ..GateRun::default()
    })
}

fn dead_globs(config: &Config, tree: &Snapshot) -> Vec<Problem> {
    let mut globs = Vec::new();
    for (name, surface) in &config.surfaces {
        for glob in &surface.paths {
            globs.push((format!("the surface {name}"), glob));
        }
    }
    for (name, check) in &config.checks {
        let own_files = check.files.iter().chain(&check.inputs);
        for glob in check.glob.iter().chain(own_files).chain(&check.cases) {
            globs.push((format!("the check {name}"), glob));
        }
    }
    let index = PathIndex::new(globs.iter().map(|(_, glob)| *glob).enumerate());
    let mut has_match = vec![false; globs.len()];
    for (file, _) in tree.files() {
        for glob in index.owners(file) {
            has_match[glob] = true;
        }
    }
    globs
        .iter()
        .zip(has_match)
        .filter(|(_, has_match)| !has_match)
        .map(|((owner, glob), _)| dead_glob(owner, glob))
        .collect()
}

fn surface_problems(config: &Config) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (name, surface) in &config.surfaces {
        let mut checks = surface.checks.iter().chain(&surface.any_of);
        for check in checks.clone() {
            if !config.checks.contains_key(check) {
                problems.push(unknown_check(config, name, check));
            }
        }
        if !checks.any(|check| can_fail(config, check)) {
            let risk = risk_in_words(surface);
            problems.push(Problem::new(
                ProblemCode::SurfaceUnchecked,
                format!("the {risk}surface {name} has no check that can fail"),
                "Give it one.",
            ));
        }
    }
    problems
}

fn unknown_suites(workspace: &Workspace, config: &Config, survey: &Survey) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (name, check) in &config.checks {
        if let Some(wanted) = &check.suite
            && !survey.suites.iter().any(|suite| suite.name == *wanted)
            && !survey.has_set_aside(wanted)
            && Alias::find(workspace, &survey.suites, wanted).is_none()
        {
            problems.push(Problem::new(
                ProblemCode::UnknownSuite,
                format!("the check {name} names `{wanted}`, which is no suite"),
                "project_status lists them.",
            ));
        }
    }
    problems
}

pub fn dead_glob(owner: &str, glob: &str) -> Problem {
    Problem::new(
        ProblemCode::DeadGlob,
        format!("`{glob}` of {owner} matches no file"),
        "Correct it, or remove it.",
    )
}
