//! Registers the server with a client, and copies the skills. All of it stays inside the project.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use super::clients::Client;
use super::skills;
use crate::model::{IoContext, Problem, Result, digest};
use crate::workspace::{Workspace, read_json, replace_keeping_mode, require_version};

/// Lies beside the copied skills, and tells them from a user's own or edited ones.
const RECORD: &str = ".testloop-skills.json";
const SCHEMA_VERSION: u32 = 1;

#[derive(Serialize, JsonSchema)]
pub struct Installed {
    pub client: Client,
    pub uninstall: bool,
    pub dry_run: bool,
    pub written: Vec<String>,
    pub removed: Vec<String>,
    /// Skills that are not as testloop wrote them, and were left alone.
    pub kept: Vec<String>,
    /// The change to the client's file of servers.
    pub diff: String,
}

#[derive(Default, Serialize, Deserialize)]
struct Record {
    schema_version: u32,
    hashes: BTreeMap<String, String>,
}

pub fn install(
    workspace: &Workspace,
    client: Client,
    uninstall: bool,
    dry_run: bool,
) -> Result<Installed> {
    let [servers, folder, _] = client.places();
    let read = |file: &str| match std::fs::read_to_string(workspace.root().join(file)) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(String::new()),
        text => text.doing("read", file.as_ref()),
    };
    let before = read(servers)?;
    let after = client
        .edited(&before, (!uninstall).then(program).as_deref())
        .map_err(|cause| {
            Problem::new(
                "bad-config",
                format!("{servers} cannot be edited: {cause}"),
                "Correct it. Nothing was changed.",
            )
        })?;
    let diff = similar::TextDiff::from_lines(&before, &after)
        .unified_diff()
        .context_radius(0)
        .to_string();
    let mut done = Installed {
        client,
        uninstall,
        dry_run,
        written: Vec::new(),
        removed: Vec::new(),
        kept: Vec::new(),
        diff,
    };
    let mut wanted = vec![(servers.to_owned(), after)];

    let record_file = format!("{folder}/{RECORD}");
    let record_path = workspace.root().join(&record_file);
    let earlier: Record = if record_path.exists() {
        read_json(&record_path, &record_file)?.0
    } else {
        Record::default()
    };
    require_version(&record_file, earlier.schema_version, SCHEMA_VERSION)?;
    let mut texts: BTreeMap<_, _> = earlier
        .hashes
        .keys()
        .map(|name| (name.as_str(), ""))
        .collect();
    texts.extend(skills::all().map(|skill| (skill.name, skill.text)));
    let mut record = Record {
        schema_version: SCHEMA_VERSION,
        hashes: BTreeMap::new(),
    };
    for (name, text) in texts
        .into_iter()
        .filter(|(name, _)| !name.contains(['/', '.']))
    {
        let file = format!("{folder}/{name}/SKILL.md");
        let present = read(&file)?;
        if !present.is_empty()
            && present != text
            && earlier.hashes.get(name) != Some(&digest([&present]))
        {
            done.kept.push(file);
            continue;
        }
        let text = if uninstall { "" } else { text };
        record
            .hashes
            .extend((!text.is_empty()).then(|| (name.to_owned(), digest([text]))));
        wanted.push((file, text.to_owned()));
    }
    wanted.push((
        record_file,
        if uninstall {
            String::new()
        } else {
            format!("{:#}\n", serde_json::json!(record))
        },
    ));

    for (file, text) in wanted {
        if read(&file)? == text {
            continue;
        }
        let path = workspace.root().join(&file);
        if text.is_empty() && !dry_run {
            std::fs::remove_file(&path).doing("remove", &path)?;
            // This removes only the folders that are empty now.
            path.ancestors()
                .skip(1)
                .take_while(|it| *it != workspace.root())
                .for_each(|it| _ = std::fs::remove_dir(it));
        } else if !dry_run {
            replace_keeping_mode(&path, text.as_bytes())?;
        }
        if text.is_empty() {
            &mut done.removed
        } else {
            &mut done.written
        }
        .push(file);
    }
    Ok(done)
}

/// The bare name where that finds this binary, since the file may be committed.
fn program() -> String {
    let own = std::env::current_exe()
        .and_then(|path| path.canonicalize())
        .ok();
    let found = which::which("testloop")
        .ok()
        .and_then(|path| path.canonicalize().ok());
    own.filter(|own| Some(own) != found.as_ref())
        .map_or("testloop".to_owned(), |own| own.display().to_string())
}
