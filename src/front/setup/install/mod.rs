//! `testloop install` and `uninstall`: they register the server with a client and copy the skills,
//! or undo that. All of it stays inside the project.
//!
//! Both first plan what each file should hold, so that a refusal changes nothing, and then write
//! the files that differ. A file that should hold nothing is removed. A record of hashes beside the
//! skills tells those that testloop wrote from those that the user wrote or edited, which are kept.

mod reply;

use std::collections::BTreeMap;
use std::io::ErrorKind;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::clients::Client;
use super::skills;
use crate::base::types::{IoContext, Problem, ProblemCode, ProjectPath, Result, digest};
use crate::base::workspace::{Workspace, read_json, replace_keeping_mode, require_version};
use crate::engine::tool::{Availability, Call, Effect, InSession, Tool, operation};

const SKILL_FILE: &str = "SKILL.md";
const RECORD_FILE: &str = ".testloop-skills.json";
const SCHEMA_VERSION: u32 = 1;

pub fn install_tool() -> Tool {
    Tool {
        name: "install",
        description: "Register the server with a client, and copy the skills, in this project.",
        availability: Availability::CliOnly,
        effect: Effect::Edits,
        in_session: InSession::Ignored,
        takes_worktree: false,
        command: &["install"],
        positional: &["client"],
        waits: false,
        paged: &[],
        operation: operation(install),
    }
}

pub fn uninstall_tool() -> Tool {
    Tool {
        name: "uninstall",
        description: "Undo an install.",
        availability: Availability::CliOnly,
        effect: Effect::Edits,
        in_session: InSession::Ignored,
        takes_worktree: false,
        command: &["uninstall"],
        positional: &["client"],
        waits: false,
        paged: &[],
        operation: operation(uninstall),
    }
}

#[derive(Deserialize, JsonSchema)]
struct Install {
    /// The client whose files in this project change.
    client: Client,
    /// Say what would change.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, JsonSchema)]
struct Installed {
    client: Client,
    uninstall: bool,
    dry_run: bool,
    written: Vec<ProjectPath>,
    removed: Vec<ProjectPath>,
    /// Skills that are not as testloop wrote them, and were left alone.
    kept: Vec<ProjectPath>,
    /// The change to the client's file of servers.
    diff: String,
}

#[derive(Default, Serialize, Deserialize)]
struct SkillRecord {
    schema_version: u32,
    /// Of each skill's text as it was written, by its name.
    hashes: BTreeMap<String, String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Install,
    Uninstall,
}

#[derive(Default)]
struct Plan {
    /// What each file should hold.
    contents: Vec<(ProjectPath, String)>,
    kept: Vec<ProjectPath>,
    diff: String,
}

fn install(call: &Call, arguments: Install) -> Result<Installed> {
    carry_out(call.workspace, arguments, Direction::Install)
}

fn uninstall(call: &Call, arguments: Install) -> Result<Installed> {
    carry_out(call.workspace, arguments, Direction::Uninstall)
}

fn carry_out(workspace: &Workspace, arguments: Install, direction: Direction) -> Result<Installed> {
    let Install { client, dry_run } = arguments;
    let mut plan = Plan::default();
    plan.add_server(workspace, client, direction)?;
    plan.add_skills(workspace, client, direction)?;

    let mut written = Vec::new();
    let mut removed = Vec::new();
    for (file, content) in plan.contents {
        if read_exactly(workspace, &file)? == content {
            continue;
        }
        if !dry_run {
            write_or_remove(workspace, &file, &content)?;
        }
        if content.is_empty() {
            removed.push(file);
        } else {
            written.push(file);
        }
    }
    Ok(Installed {
        client,
        uninstall: direction == Direction::Uninstall,
        dry_run,
        written,
        removed,
        kept: plan.kept,
        diff: plan.diff,
    })
}

impl Plan {
    fn add_server(
        &mut self,
        workspace: &Workspace,
        client: Client,
        direction: Direction,
    ) -> Result<()> {
        let file = ProjectPath::from(client.servers_file());
        let before = read_exactly(workspace, &file)?;
        let edited = match direction {
            Direction::Install => client.with_server(&before, &own_program()),
            Direction::Uninstall => client.without_server(&before),
        };
        let after = edited.map_err(|cause| {
            Problem::new(
                ProblemCode::BadConfig,
                format!("{file} cannot be edited: {cause}"),
                "Correct it. Nothing was changed.",
            )
        })?;
        self.diff = similar::TextDiff::from_lines(&before, &after)
            .unified_diff()
            .context_radius(0)
            .to_string();
        self.contents.push((file, after));
        Ok(())
    }

    fn add_skills(
        &mut self,
        workspace: &Workspace,
        client: Client,
        direction: Direction,
    ) -> Result<()> {
        let folder = client.skills_folder();
        let record_file = ProjectPath::from(format!("{folder}/{RECORD_FILE}"));
        let earlier = read_record(workspace, &record_file)?;
        // A skill that an earlier release wrote, and that is no longer bundled, should hold nothing.
        let mut texts: BTreeMap<_, _> = earlier
            .hashes
            .keys()
            .map(|name| (name.as_str(), ""))
            .collect();
        texts.extend(skills::all().map(|skill| (skill.name, skill.text)));
        // The record is a file in the project, so a name in it must not lead out of the folder.
        texts.retain(|name, _| !name.contains(['/', '.']));

        let mut record = SkillRecord {
            schema_version: SCHEMA_VERSION,
            hashes: BTreeMap::new(),
        };
        for (name, text) in texts {
            let file = ProjectPath::from(format!("{folder}/{name}/{SKILL_FILE}"));
            let present = read_exactly(workspace, &file)?;
            let is_as_written = earlier.hashes.get(name) == Some(&digest([&present]));
            if !present.is_empty() && present != text && !is_as_written {
                self.kept.push(file);
            } else if direction == Direction::Uninstall || text.is_empty() {
                self.contents.push((file, String::new()));
            } else {
                record.hashes.insert(name.to_owned(), digest([text]));
                self.contents.push((file, text.to_owned()));
            }
        }
        let record_text = match direction {
            Direction::Install => format!("{:#}\n", json!(record)),
            Direction::Uninstall => String::new(),
        };
        self.contents.push((record_file, record_text));
        Ok(())
    }
}

fn read_record(workspace: &Workspace, file: &ProjectPath) -> Result<SkillRecord> {
    let path = workspace.root().join(file);
    if !path.exists() {
        return Ok(SkillRecord::default());
    }
    let (record, _unknown_keys) = read_json::<SkillRecord>(&path, file)?;
    require_version(file, record.schema_version, SCHEMA_VERSION)?;
    Ok(record)
}

/// Unlike `read_text`, this changes no byte, since the file is written back. A missing one is empty.
fn read_exactly(workspace: &Workspace, file: &ProjectPath) -> Result<String> {
    match std::fs::read_to_string(workspace.root().join(file)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        text => text.doing("read", file.as_ref()),
    }
}

fn write_or_remove(workspace: &Workspace, file: &ProjectPath, content: &str) -> Result<()> {
    let path = workspace.root().join(file);
    if !content.is_empty() {
        return replace_keeping_mode(&path, content.as_bytes());
    }
    std::fs::remove_file(&path).doing("remove", &path)?;
    let folders = path.ancestors().skip(1);
    for folder in folders.take_while(|folder| *folder != workspace.root()) {
        // This fails for a folder that is not empty, which is meant to stay.
        let _ = std::fs::remove_dir(folder);
    }
    Ok(())
}

/// The bare name where that finds this binary, since the file may be committed.
fn own_program() -> String {
    let own = std::env::current_exe()
        .and_then(|path| path.canonicalize())
        .ok();
    let found = which::which("testloop")
        .ok()
        .and_then(|path| path.canonicalize().ok());
    match own {
        Some(own) if Some(&own) != found.as_ref() => own.display().to_string(),
        _ => "testloop".to_owned(),
    }
}
