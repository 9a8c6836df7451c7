//! `testloop doctor`: checks what testloop needs, here and now.

use std::path::Path;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::process::{self, Command, Stop};
use crate::base::store::Store;
use crate::base::types::{Problem, ProblemCode, Result, text, word_enum};
use crate::base::workspace::Workspace;
use crate::base::workspace::config::Config;
use crate::engine::runners::{Suite, Survey};
use crate::engine::tool::{
    Availability, Call, Effect, Exit, InSession, Page, Reply, Tool, operation,
};
use crate::front::status::project::needs_a_suite;
use crate::loops::optimize;

/// A version query loads the project's own code, and may install packages first.
const VERSION_TIMEOUT: Duration = Duration::from_secs(120);
const API_KEY_VARIABLES: &[&str] = &["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "CODEX_API_KEY"];
/// These are installed apart from the program that starts them: a Python may lack pytest.
const ADD_ON_RUNNERS: &[&str] = &["pytest", "nextest"];

pub fn tool() -> Tool {
    Tool {
        name: "doctor",
        description: "Check the runners, the store, bubblewrap, Harbor and the keys.",
        availability: Availability::CliOnly,
        effect: Effect::Reads,
        in_session: InSession::Ignored,
        takes_worktree: false,
        command: &["doctor"],
        positional: &[],
        waits: false,
        paged: &[],
        operation: operation(doctor),
    }
}

#[derive(Deserialize, JsonSchema)]
struct Doctor {}

word_enum!(Health {
    Ok = "ok",
    /// Only some uses need it.
    Absent = "absent",
    Broken = "broken",
});

#[derive(Serialize, JsonSchema)]
struct Checkup {
    checks: Vec<Item>,
}

#[derive(Serialize, JsonSchema)]
struct Item {
    name: String,
    status: Health,
    detail: String,
}

impl Item {
    fn new(name: &str, status: Health, detail: impl Into<String>) -> Self {
        Self {
            name: name.to_owned(),
            status,
            detail: detail.into(),
        }
    }

    fn required(name: &str, found: Result<String>) -> Self {
        match found {
            Ok(detail) => Self::new(name, Health::Ok, detail),
            Err(problem) => Self::new(name, Health::Broken, problem.to_string()),
        }
    }

    fn optional(name: &str, found: Option<String>, if_absent: &str) -> Self {
        match found {
            Some(detail) => Self::new(name, Health::Ok, detail),
            None => Self::new(name, Health::Absent, if_absent),
        }
    }
}

fn doctor(call: &Call, _: Doctor) -> Result<Checkup> {
    let workspace = call.workspace;
    let mut checks = check_suites(workspace);
    checks.extend([
        Item::required("store", check_store(workspace)),
        check_git(workspace),
        Item::optional(
            "bubblewrap",
            optimize::working_bubblewrap(),
            "missing or not allowed here, so skill trials are not isolated",
        ),
        Item::optional(
            "harbor",
            version_of(version_query(&["harbor"], workspace.root())),
            "only its rollout backends need it",
        ),
    ]);
    for variable in API_KEY_VARIABLES {
        let is_set = std::env::var_os(variable).is_some_and(|value| !value.is_empty());
        if is_set {
            checks.push(Item::new(variable, Health::Ok, "set"));
        } else {
            checks.push(Item::new(variable, Health::Absent, "not set"));
        }
    }
    Ok(Checkup { checks })
}

fn check_store(workspace: &Workspace) -> Result<String> {
    let runs = Store::open_to_read(&workspace.state_dir())?.check_integrity()?;
    Ok(format!("sound, with {}", text::counted(runs, "run")))
}

fn check_git(workspace: &Workspace) -> Item {
    let Some(version) = version_of(version_query(&["git"], workspace.root())) else {
        return Item::new("git", Health::Absent, "guard, premerge and release need it");
    };
    Item::required("git", workspace.git().obstacle().map_or(Ok(version), Err))
}

fn check_suites(workspace: &Workspace) -> Vec<Item> {
    let surveyed =
        Config::load(workspace).and_then(|config| Ok((Survey::of(workspace, &config)?, config)));
    let (survey, config) = match surveyed {
        Ok(surveyed) => surveyed,
        Err(problem) => return vec![Item::required("testloop.toml", Err(problem))],
    };
    if survey.suites.is_empty() {
        let is_needed = Store::open_to_read(&workspace.state_dir())
            .and_then(|store| needs_a_suite(workspace, &config, &store));
        let health = match is_needed {
            Ok(false) => Health::Absent,
            _ => Health::Broken,
        };
        return vec![Item::new("suites", health, survey.no_suites().to_string())];
    }
    let name = |suite: &Suite| format!("suite {}", suite.name);
    let set_aside = survey.set_aside.iter().map(|(suite, obstacle)| {
        Item::new(&name(suite), Health::Absent, format!("not run. {obstacle}"))
    });
    survey
        .suites
        .iter()
        .map(|suite| Item::required(&name(suite), check_runner(suite)))
        .chain(set_aside)
        .collect()
}

/// The suite's command, if it starts.
fn check_runner(suite: &Suite) -> Result<String> {
    if let Some(problem) = suite.obstacle() {
        return Err(problem);
    }
    let words = &suite.command;
    let shown = format!("`{}`", words.join(" "));
    let Some(add_on) = words
        .iter()
        .position(|word| ADD_ON_RUNNERS.contains(&word.as_str()))
    else {
        return Ok(shown);
    };
    let mut query = version_query(&words[..=add_on], &suite.folder);
    suite.give_environment(&mut query);
    if version_of(query).is_none() {
        return Err(Problem::new(
            ProblemCode::RunnerMissing,
            format!("{shown} does not start"),
            format!("Install {} where that command looks for it.", words[add_on]),
        ));
    }
    Ok(shown)
}

fn version_query(words: &[impl AsRef<str>], folder: &Path) -> Command {
    let words = words.iter().map(AsRef::as_ref).chain(["--version"]);
    Command::new(words.map(str::to_owned).collect(), folder, VERSION_TIMEOUT)
}

/// The first line that a version query prints, if it succeeds.
fn version_of(command: Command) -> Option<String> {
    let temp = tempfile::tempdir().ok()?;
    let stop = Stop::new(temp.path().join("stop"));
    let finished = process::run(&command, &temp.path().join("log"), &stop, &mut ()).ok()?;
    let line = finished.last_output.lines().next().unwrap_or("found");
    (finished.ending.exit_code() == Some(0)).then(|| text::clip(line, 80))
}

impl Checkup {
    fn broken_count(&self) -> usize {
        self.checks
            .iter()
            .filter(|check| check.status == Health::Broken)
            .count()
    }
}

impl Reply for Checkup {
    fn write(&self, page: &mut Page) {
        page.line(format!(
            "{}.",
            text::counted(self.broken_count(), "problem")
        ));
        for check in &self.checks {
            let lead = format!("{:7}{}: ", check.status.as_str(), check.name);
            page.block(&lead, &text::clip(&check.detail, 600));
        }
    }

    fn exit(&self) -> Exit {
        if self.broken_count() == 0 {
            Exit::Success
        } else {
            Exit::Failed
        }
    }
}
