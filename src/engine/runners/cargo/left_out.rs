//! Names the tests that cargo does not build: those outside `default-members`, and those behind a feature.
//!
//! Which features are on depends on the command, on the defaults and on what other packages ask
//! for. So that is never worked out. The results show what did not run, and the sources say why.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::members::{Member, members};
use crate::base::process::Ending;
use crate::base::types::text;
use crate::engine::runners::folder::read_if_text;
use crate::engine::runners::{Invocation, InvocationOutcome, RunMode, SilentPath};

/// A `cfg` attribute on a whole file, or on the module or test that follows it.
static GATE: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(
        r"(?xm)
        ^\s* \# (?<inner>!)? \[ (?<condition>cfg\([^\]]*\)) \] \s*
        (?<attributes> (?:\#\[ [^\]]* \] \s*)* )
        (?: (?:pub (?:\([^)]*\))? \s+)? mod \s+ (?<module>\w+) )?",
    )
});

/// The selected paths that hold none of `files`, which have the tests that were built.
pub fn silent_paths(invocation: &Invocation, files: &[&str]) -> Vec<SilentPath> {
    let root = invocation.workspace.root();
    let holds_a_test = |path: &String| {
        let path = invocation.suite.folder.join(path);
        files.iter().any(|file| root.join(file).starts_with(&path))
    };
    let members = members(invocation);
    let paths = invocation.wanted_paths().iter();
    paths
        .filter(|path| !holds_a_test(path))
        .map(|path| SilentPath {
            path: path.clone(),
            reason: why_silent(invocation, &members, Path::new(path)),
        })
        .collect()
}

/// What a finished run of a detected command has left out. `has_results` is asked about an
/// integration test, by the names of its package and its target.
pub fn notes(
    invocation: &Invocation,
    outcome: &InvocationOutcome,
    has_results: impl Fn(&str, &str) -> bool,
) -> Vec<String> {
    let is_by_place = invocation.wanted_ids().is_empty() && invocation.wanted_keyword().is_none();
    let has_ended_early = !outcome.closed
        || invocation.switches.fail_fast && outcome.finished.ending != Ending::Exited(0);
    if !matches!(invocation.mode, RunMode::Whole)
        || invocation.suite.config.command.is_some()
        || !is_by_place
        || has_ended_early
    {
        return Vec::new();
    }
    let is_expected = |place: &Path| {
        let paths = invocation.wanted_paths();
        let mut silent = outcome.silent_paths.iter();
        (paths.is_empty() || paths.iter().any(|path| place.starts_with(path)))
            && !silent.any(|silent| place.starts_with(&silent.path))
    };
    let mut packages = Vec::new();
    let mut targets = Vec::new();
    for member in members(invocation) {
        if member.is_left_out {
            packages.extend(is_expected(&member.folder).then_some(member.name));
            continue;
        }
        for (name, file) in integration_tests(invocation, &member) {
            if is_expected(&file)
                && !has_results(&member.name, &name)
                && let Some(feature) = features_of_target(invocation, &member, &name, &file)
            {
                let shown = invocation
                    .places()
                    .display(&invocation.suite.folder.join(file));
                targets.push(format!("{shown} (`{feature}`)"));
            }
        }
    }
    let mut notes = Vec::new();
    if !packages.is_empty() {
        notes.push(format!(
            "`default-members` leaves out {}.",
            text::some_of(&packages, 5)
        ));
    }
    if !targets.is_empty() {
        notes.push(format!(
            "Features leave out {}. To run them, add `--features` to the suite's `command`.",
            text::some_of(&targets, 2)
        ));
    }
    notes
}

/// Each target's name, and its root file from the suite's folder.
fn integration_tests(invocation: &Invocation, member: &Member) -> Vec<(String, PathBuf)> {
    let package = invocation.suite.folder.join(&member.folder);
    let names = member.manifest.integration_tests(&package).into_iter();
    names
        .map(|name| {
            let source = member.manifest.source_of(&package, "test", &name);
            (name, member.folder.join(source))
        })
        .collect()
}

fn features_of_target(
    invocation: &Invocation,
    member: &Member,
    name: &str,
    file: &Path,
) -> Option<String> {
    let required = member.manifest.required_features("test", name);
    if required.is_empty() {
        gate_inside(&invocation.suite.folder.join(file)).filter(|gate| gate.contains("feature"))
    } else {
        Some(required.join(","))
    }
}

fn why_silent(invocation: &Invocation, members: &[Member], path: &Path) -> Option<String> {
    let around = members
        .iter()
        .filter(|member| path.starts_with(&member.folder));
    let member = around.max_by_key(|member| member.folder.as_os_str().len())?;
    if member.is_left_out {
        return Some(format!("`default-members` leaves out {}", member.name));
    }
    let package = invocation.suite.folder.join(&member.folder);
    let absolute = invocation.suite.folder.join(path);
    let required = member.manifest.features_required_for(&package, &absolute);
    if !required.is_empty() {
        return Some(format!(
            "its target requires the feature `{}`",
            required.join(",")
        ));
    }
    let gate = gate_on_module(&absolute, &package).or_else(|| gate_inside(&absolute))?;
    Some(format!("it is behind `{gate}`"))
}

/// The condition on a whole file, or else on the first module or test in it that has one.
fn gate_inside(file: &Path) -> Option<String> {
    first_gate(file, |gate| {
        gate.name("inner").is_some()
            || gate.name("module").is_some()
            || gate["attributes"].contains("test")
    })
}

/// The condition on the `mod` line that declares a file or a folder, or a module above it.
fn gate_on_module(path: &Path, package: &Path) -> Option<String> {
    let mut modules = path.ancestors().take_while(|module| *module != package);
    modules.find_map(|module| {
        let name = module.file_stem()?.to_str()?;
        let folder = module.parent()?;
        let inside = ["lib.rs", "main.rs", "mod.rs"].map(|file| folder.join(file));
        let mut parents = inside.into_iter().chain([folder.with_extension("rs")]);
        parents.find_map(|parent| {
            first_gate(&parent, |gate| {
                gate.name("module")
                    .is_some_and(|module| module.as_str() == name)
            })
        })
    })
}

fn first_gate(file: &Path, applies: impl Fn(&regex::Captures) -> bool) -> Option<String> {
    let source = read_if_text(file)?;
    let mut gates = GATE.captures_iter(&source);
    let gate = gates.find(|gate| &gate["condition"] != "cfg(test)" && applies(gate))?;
    let words: Vec<_> = gate["condition"].split_whitespace().collect();
    Some(text::clip(&words.join(" "), 120))
}
