//! Holds a change to the testloop.toml of its base, so that it cannot loosen its own check.
//!
//! All that the base demands stays. What the change adds runs too, so that a new check is tried
//! before it lands. A check that the change edits runs in both versions.

use std::collections::BTreeMap;

use crate::base::types::Result;
use crate::base::workspace::config::{CheckConfig, Config, FILE_NAME, SuiteConfig};
use crate::base::workspace::{Workspace, parse_toml, read_text};
use crate::engine::runners::is_name_of_detected_suite;

/// Ends the name of the base's version of a check or a surface.
const BASE_SUFFIX: &str = "@base";

/// `None` where the base has no settings that can be used, which the change may be there to mend.
pub fn of_base(workspace: &Workspace, commit: &str) -> Option<Config> {
    let text = workspace.git().text_at(commit, FILE_NAME)?;
    let mut config: Config = parse_toml(&text, FILE_NAME).ok()?;
    // Nothing can run in a folder that the change has moved.
    let is_there = |cwd: &Option<String>| {
        let folder = cwd.as_deref().unwrap_or_default();
        workspace.root().join(folder).is_dir()
    };
    config.suites.retain(|_, suite| is_there(&suite.cwd));
    config.coverage.take_if(|measure| !is_there(&measure.cwd));
    config.mutation.take_if(|measure| !is_there(&measure.cwd));
    config.validate(workspace).ok().map(|()| config)
}

pub fn hold_to(workspace: &Workspace, commit: &str, base: Config) -> Result<Workspace> {
    let present = read_text(&workspace.root().join(FILE_NAME), FILE_NAME).ok();
    if present == workspace.git().text_at(commit, FILE_NAME) {
        return Ok(workspace.clone());
    }
    let own = Config::of_file(workspace)?;
    Ok(workspace.with_settings(merged(base, own)))
}

fn merged(base: Config, own: Config) -> Config {
    let mut config = Config {
        detect: Some(base.detects_suites()),
        suites: merged_suites(&base, own.suites),
        outputs: base.outputs.clone(),
        proof: base.proof,
        coverage: base.coverage.clone().or(own.coverage),
        mutation: base.mutation.clone().or(own.mutation),
        ..own
    };
    let changes = &mut config.cycle.behaviour_changes;
    *changes = base.cycle.behaviour_changes.max(*changes);
    // The change that first sets up the gates has none to be held to.
    if !base.checks.is_empty() {
        add_gates_of(base, &mut config);
    }
    config
}

/// A table of the change's own must not take the place of a suite that the base detects.
fn merged_suites(
    base: &Config,
    own: BTreeMap<String, SuiteConfig>,
) -> BTreeMap<String, SuiteConfig> {
    let mut suites = own;
    suites.retain(|name, table| {
        let may_replace_one = base.detects_suites() && is_name_of_detected_suite(name);
        !table.is_adjustment() && !may_replace_one
    });
    suites.extend(base.suites.clone());
    suites
}

fn add_gates_of(base: Config, config: &mut Config) {
    config.gates = base.gates;
    let mut new_names = BTreeMap::new();
    for (name, check) in base.checks {
        let held_name = match config.checks.get(&name).map(CheckConfig::demands) {
            Some(own) if own == check.demands() => continue,
            Some(_) => format!("{name}{BASE_SUFFIX}"),
            None => name.clone(),
        };
        config.checks.insert(held_name.clone(), check);
        new_names.insert(name, held_name);
    }
    for (name, mut surface) in base.surfaces {
        for check in surface.checks.iter_mut().chain(&mut surface.any_of) {
            if let Some(held_name) = new_names.get(check) {
                check.clone_from(held_name);
            }
        }
        let held_name = match config.surfaces.get(&name) {
            Some(own) if *own != surface => format!("{name}{BASE_SUFFIX}"),
            _ => name,
        };
        config.surfaces.insert(held_name, surface);
    }
}
