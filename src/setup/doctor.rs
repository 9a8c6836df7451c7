//! Checks what testloop needs, here and now.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::{Problem, Result, text, word_enum};
use crate::process::{self, Command, Stop};
use crate::runners::{Suite, find_suites};
use crate::store::Store;
use crate::workspace::Workspace;
use crate::workspace::config::Config;

/// For a version query, which loads the project's own code and may install packages first.
const DEADLINE: Duration = Duration::from_secs(120);

const KEYS: &[&str] = &["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "CODEX_API_KEY"];

word_enum!(Health {
    Ok = "ok",
    /// Only some uses need it.
    Absent = "absent",
    Broken = "broken",
});

#[derive(Serialize, JsonSchema)]
pub struct Checkup {
    pub checks: Vec<Item>,
}

#[derive(Serialize, JsonSchema)]
pub struct Item {
    pub name: String,
    pub status: Health,
    pub detail: String,
}

pub fn examine(workspace: &Workspace) -> Checkup {
    let needed = |name: &str, found: Result<String>| {
        let (status, detail) =
            found.map_or_else(|it| (Health::Broken, it.to_string()), |it| (Health::Ok, it));
        Item {
            name: name.to_owned(),
            status,
            detail,
        }
    };
    let optional = |name: &str, found: Option<String>, use_of_it: &str| {
        let (status, detail) = found.map_or((Health::Absent, use_of_it.to_owned()), |it| {
            (Health::Ok, it)
        });
        Item {
            name: name.to_owned(),
            status,
            detail,
        }
    };
    let version = |program| first_line(&[program, "--version"], workspace.root());
    let mut checks =
        match Config::load(workspace).and_then(|config| find_suites(workspace, &config)) {
            Ok(suites) if suites.is_empty() => {
                vec![optional(
                    "suites",
                    None,
                    "none was found, and run_tests needs one",
                )]
            }
            Ok(suites) => suites
                .iter()
                .map(|it| needed(&format!("suite {}", it.name), runner(it)))
                .collect(),
            Err(problem) => vec![needed("testloop.toml", Err(problem))],
        };
    let store =
        Store::open_to_read(&workspace.state_dir()).and_then(|store| store.check_integrity());
    checks.push(needed(
        "store",
        store.map(|runs| format!("sound, with {}", text::counted(runs, "run"))),
    ));
    checks.push(optional(
        "git",
        version("git"),
        "guard, premerge and release need it",
    ));
    checks.push(optional(
        "bubblewrap",
        crate::optimize::working_bubblewrap(),
        "missing or not allowed here, so skill trials are not isolated",
    ));
    checks.push(optional(
        "harbor",
        version("harbor"),
        "only its rollout backends need it",
    ));
    let is_set = |key| std::env::var_os(key).is_some_and(|value| !value.is_empty());
    checks.extend(
        KEYS.iter()
            .map(|key| optional(key, is_set(key).then(|| "set".to_owned()), "not set")),
    );
    Checkup { checks }
}

fn first_line(argv: &[&str], folder: &std::path::Path) -> Option<String> {
    let scratch = tempfile::tempdir().ok()?;
    let command = Command::new(
        argv.iter().map(ToString::to_string).collect(),
        folder,
        DEADLINE,
    );
    let stop = Stop::new(scratch.path().join("stop"));
    let finished = process::run(&command, &scratch.path().join("log"), &stop, &mut ()).ok()?;
    let line = finished.last_output.lines().next().unwrap_or("found");
    (finished.ending.exit_code() == Some(0)).then(|| text::clip(line, 80))
}

/// A Python that starts may still lack pytest, and a cargo nextest.
fn runner(suite: &Suite) -> Result<String> {
    suite.missing_program().map_or(Ok(()), Err)?;
    let words: Vec<_> = suite.command.iter().map(String::as_str).collect();
    let shown = format!("`{}`", words.join(" "));
    let Some(at) = words
        .iter()
        .position(|word| ["pytest", "nextest"].contains(word))
    else {
        return Ok(shown);
    };
    let program =
        which::which_in(words[0], std::env::var_os("PATH"), &suite.folder).unwrap_or_default();
    let version = first_line(
        &[
            &[&*program.to_string_lossy()],
            &words[1..=at],
            &["--version"],
        ]
        .concat(),
        &suite.folder,
    );
    version.map(|_| shown.clone()).ok_or_else(|| {
        Problem::new(
            "runner-missing",
            format!("{shown} does not start"),
            format!("Install {} where that command looks for it.", words[at]),
        )
    })
}
