//! `init`: writes a starting testloop.toml.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::analysis::tasks::LeftOut;
use crate::base::types::{Problem, ProblemCode, ProjectPath, Result, text};
use crate::base::workspace::config::FILE_NAME;
use crate::base::workspace::replace_file;
use crate::engine::tool::{
    Availability, Call, Effect, InSession, Page, Reply, Tool, Toolset, operation,
};
use crate::loops::gates::derive::{DerivedCheck, derive};

const MAX_CHECKS_SHOWN: usize = 20;
const MAX_UNMAPPED: usize = 100;
const MAX_UNMAPPED_SHOWN: usize = 5;
const MAX_LEFT_OUT_PER_REASON: usize = 4;

#[derive(Deserialize, JsonSchema)]
struct Init {
    /// Write nothing.
    #[serde(default)]
    plan_only: bool,
}

#[derive(Serialize, JsonSchema)]
struct Initialized {
    path: &'static str,
    /// False for a plan.
    written: bool,
    checks: Vec<String>,
    /// The same checks, each with its command and source.
    derived: Vec<DerivedCheck>,
    surfaces: Vec<String>,
    /// The commands that became no check. Those that only install or print are not listed.
    left_out: Vec<LeftOut>,
    /// The first few of the files that no surface has. A change to one makes the premerge stage incomplete.
    unmapped: Vec<ProjectPath>,
    unmapped_count: usize,
    /// The checks' programs that this machine lacks.
    not_installed: BTreeSet<String>,
    /// The file's text.
    toml: String,
}

pub fn tool() -> Tool {
    Tool {
        name: "init",
        description: "Write testloop.toml from the project's CI and task files. Runs nothing.",
        availability: Availability::In(Toolset::Gates),
        effect: Effect::Records,
        in_session: InSession::Refused,
        takes_worktree: false,
        command: &["init"],
        positional: &[],
        waits: false,
        paged: &[],
        operation: operation(init),
    }
}

fn init(call: &Call, arguments: Init) -> Result<Initialized> {
    let path = call.workspace.root().join(FILE_NAME);
    if path.exists() && !arguments.plan_only {
        return Err(Problem::new(
            ProblemCode::FileExists,
            format!("{FILE_NAME} is there already"),
            "Edit it, or move it aside first. `plan_only` shows what would be written.",
        ));
    }
    let derived = derive(call.workspace)?;
    let toml = derived.to_toml();
    if !arguments.plan_only {
        replace_file(&path, toml.as_bytes())?;
    }
    let programs = derived.checks.iter().filter_map(|check| {
        let mut words = check.command.iter();
        words.find(|word| *word != "env" && !word.contains('='))
    });
    Ok(Initialized {
        path: FILE_NAME,
        written: !arguments.plan_only,
        checks: derived
            .checks
            .iter()
            .map(|check| check.id.clone())
            .collect(),
        not_installed: programs
            .filter(|program| !program.contains('/') && which::which(program).is_err())
            .cloned()
            .collect(),
        derived: derived.checks,
        surfaces: derived.surfaces.into_keys().collect(),
        left_out: derived.left_out,
        unmapped_count: derived.unmapped.len(),
        unmapped: derived.unmapped.into_iter().take(MAX_UNMAPPED).collect(),
        toml,
    })
}

impl Reply for Initialized {
    fn write(&self, page: &mut Page) {
        page.line(format!(
            "{} {}: {} and {}. Nothing was run.",
            if self.written { "Wrote" } else { "Would write" },
            self.path,
            text::counted(self.checks.len(), "check"),
            text::counted(self.surfaces.len(), "surface"),
        ));
        for check in self.derived.iter().take(MAX_CHECKS_SHOWN) {
            page.line(check_in_words(check));
        }
        if self.derived.len() > MAX_CHECKS_SHOWN {
            page.line(format!(
                "- and {} more",
                self.derived.len() - MAX_CHECKS_SHOWN
            ));
        }
        self.write_left_out(page);
        if !self.unmapped.is_empty() {
            let shown = &self.unmapped[..self.unmapped.len().min(MAX_UNMAPPED_SHOWN)];
            let files = text::clip(&text::some_of(shown, MAX_UNMAPPED_SHOWN), 300);
            let count = text::counted(self.unmapped_count, "file");
            page.line(format!("No surface has {count}, such as {files}. Map or ignore them, or premerge is incomplete when one changes."));
        }
        if !self.not_installed.is_empty() {
            let programs = text::some_of(&Vec::from_iter(&self.not_installed), 8);
            page.line(format!("Not installed here: {programs}."));
        }
        page.line(match self.written {
            true => format!(
                "Next: read the file, then run {}.",
                page.call("run_gates", json!({"stage": "full"}))
            ),
            false => "The JSON format has the file's text.".to_owned(),
        });
    }
}

impl Initialized {
    fn write_left_out(&self, page: &mut Page) {
        let mut by_reason: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for left_out in &self.left_out {
            let command = format!("`{}`", text::clip(&left_out.command, 50));
            by_reason.entry(left_out.reason).or_default().push(command);
        }
        for (reason, commands) in &by_reason {
            let commands = text::some_of(commands, MAX_LEFT_OUT_PER_REASON);
            page.line(format!("Left out, since it {reason}: {commands}."));
        }
        if by_reason
            .values()
            .any(|commands| commands.len() > MAX_LEFT_OUT_PER_REASON)
        {
            page.line("The JSON format lists all that was left out.");
        }
    }
}

fn check_in_words(check: &DerivedCheck) -> String {
    let advisory = if check.advisory { ", advisory" } else { "" };
    let lead = format!(
        "- {} ({}{advisory})",
        text::clip(&check.id, 60),
        check.layer
    );
    match &check.source {
        None => format!("{lead}: the detected suite"),
        Some(source) => {
            let words = check.command.iter().map(String::as_str);
            let command = text::clip(&shlex::try_join(words).unwrap_or_default(), 100);
            let source = source.trim_start_matches(".github/workflows/");
            format!("{lead}: `{command}`, from {}", text::clip(source, 60))
        }
    }
}
