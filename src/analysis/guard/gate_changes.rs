//! What a change takes away from the gates: in testloop.toml, and in what their checks run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use super::{FileChange, Finding, Rule, gate_settings};
use crate::analysis::tasks::{Files, Purpose, Source, sources_of};
use crate::base::types::ProjectPath;
use crate::base::types::text::{self, pattern};
use crate::base::workspace::config::{CheckConfig, Config, FILE_NAME};
use crate::base::workspace::{PathIndex, parse_toml};

/// A new line that holds one of these may let a failure pass.
static MASK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\|\|\s*(true|:)|\bexit[ (]0|^(exit|return)$|\bset \+e|(?i)^.?(disable|exclude|ignore|skip)",
    )
});
/// A comment, or the version of a hook.
static IDLE_LINE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(#|//|rev:|$)"));

/// `read` gives the present text of any file, and `present` lists them.
pub fn findings(
    changes: &[FileChange],
    read: &dyn Fn(&str) -> Option<String>,
    present: &dyn Fn() -> Vec<ProjectPath>,
) -> Vec<Finding> {
    let change_of = |path: &str| changes.iter().find(|change| change.path == path);
    let read_earlier = |path: &str| match change_of(path) {
        Some(change) => change
            .before
            .as_ref()
            .map(|_| change.text_as_written().to_owned()),
        None => read(path),
    };
    let Some(before) = config_in(read_earlier(FILE_NAME)) else {
        return Vec::new();
    };
    let mut findings = Vec::new();
    if let Some(change) = change_of(FILE_NAME)
        && let Some(after) = config_in(read(FILE_NAME))
    {
        let present = present();
        let is_in_use = |glob: &String| PathIndex::has_match(glob, present.iter());
        let losses = gate_settings::losses(&before, &after, is_in_use);
        findings.extend(losses.into_iter().map(|loss| loosened(&loss, change)));
    }

    let paths: Vec<_> = changes.iter().map(|change| change.path.clone()).collect();
    let mut losses = BTreeMap::new();
    for (name, check) in &before.checks {
        let [earlier, later] = [&read_earlier, read].map(|read| {
            sources_of_check(
                check,
                &Files {
                    paths: &paths,
                    read,
                },
            )
        });
        for (file, loss) in losses_between(&earlier, &later) {
            losses
                .entry(file)
                .or_insert(format!("for the check {name}, {loss}"));
        }
    }
    for (file, loss) in losses {
        findings.extend(change_of(&file).map(|change| loosened(&loss, change)));
    }
    findings
}

fn loosened(loss: &str, change: &FileChange) -> Finding {
    Finding::new(Rule::GateLoosened, text::clip(loss, 300)).in_change(change)
}

fn config_in(text: Option<String>) -> Option<Config> {
    parse_toml(&text.unwrap_or_default(), FILE_NAME).ok()
}

fn sources_of_check(check: &CheckConfig, files: &Files) -> BTreeMap<String, Source> {
    let folder = check.cwd.as_deref().unwrap_or_default();
    let command = check.command.iter();
    let mut sources: BTreeMap<_, _> = command
        .flat_map(|command| sources_of(files, folder, command))
        .collect();
    let scripts = PathIndex::of(check.glob.as_slice());
    for path in files.paths.iter().filter(|path| scripts.matches(path)) {
        let source = Source::of_file(files, path, Purpose::Check);
        sources.extend(source.map(|source| (path.to_string(), source)));
    }
    sources
}

/// Each with its file. A script may gain lines, unless one masks a failure. Settings that are new or
/// gone take the place of others, which may have been stricter.
fn losses_between(
    earlier: &BTreeMap<String, Source>,
    later: &BTreeMap<String, Source>,
) -> Vec<(String, String)> {
    let mut losses = Vec::new();
    for (name, new) in later {
        let loss = match earlier.get(name) {
            Some(old) if old.purpose == Purpose::Other => None,
            Some(old) => loss_in(&old.text, &new.text),
            None => (new.purpose == Purpose::Settings).then(|| "is new".to_owned()),
        };
        losses.extend(loss.map(|loss| (new.file.clone(), format!("{name} {loss}"))));
    }
    for (name, old) in earlier {
        if old.purpose == Purpose::Settings && !later.contains_key(name) {
            losses.push((old.file.clone(), format!("{name} was removed")));
        }
    }
    losses
}

fn loss_in(old: &str, new: &str) -> Option<String> {
    let [old, new] = [old, new].map(|text| {
        let lines = text.lines().map(|line| line.trim().trim_end_matches(','));
        BTreeSet::from_iter(lines.filter(|line| !IDLE_LINE.is_match(line)))
    });
    let mask = new.difference(&old).find(|line| MASK.is_match(line));
    mask.map(|line| format!("gained `{line}`"))
        .or_else(|| Some(format!("lost `{}`", old.difference(&new).next()?)))
}
