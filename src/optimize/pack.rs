//! Task packs, in Harbor's format.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::model::{IoContext, Problem, Result, digest};
use crate::workspace::config::MAX_SECONDS;
use crate::workspace::{FileSet, Workspace, bad_key_in, read_toml};

pub const LARGEST_TASK: u64 = 256 << 20;
pub const VERIFIER: &str = "tests/test.sh";
pub const SOLUTION: &str = "solution/solve.sh";

#[derive(Debug, Clone)]
pub struct Task {
    pub id: String,
    pub folder: PathBuf,
    /// What messages call its folder.
    pub name: String,
    pub settings: TaskSettings,
}

/// The parts of task.toml that the embedded backend reads.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct TaskSettings {
    pub agent: Phase,
    pub verifier: Phase,
    pub solution: Phase,
    pub environment: Phase,
    pub steps: Vec<toml::Value>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Phase {
    pub timeout_sec: Option<f64>,
    pub env: BTreeMap<String, String>,
    pub network_mode: Option<String>,
    pub allow_internet: Option<bool>,
    pub workdir: Option<String>,
    pub docker_image: Option<String>,
}

/// The ids of the pack's tasks: its subfolders that look like one.
pub fn task_ids(pack: &Path) -> Result<Vec<String>> {
    let mut ids = Vec::new();
    for entry in std::fs::read_dir(pack).doing("read", pack)? {
        let path = entry.doing("read", pack)?.path();
        if ["task.toml", "instruction.md", VERIFIER]
            .iter()
            .any(|file| path.join(file).exists())
        {
            ids.extend(
                path.file_name()
                    .and_then(|name| name.to_str())
                    .map(str::to_owned),
            );
        }
    }
    ids.sort();
    Ok(ids)
}

impl Task {
    pub fn load(workspace: &Workspace, pack: &Path, id: &str) -> Result<Self> {
        let folder = pack.join(id);
        let mut task = Self {
            id: id.to_owned(),
            name: workspace.display(&folder),
            folder,
            settings: TaskSettings::default(),
        };
        task.require("task.toml")?;
        let file = format!("{}/task.toml", task.name);
        task.settings = read_toml(&task.folder.join("task.toml"), &file).map_err(as_pack_fault)?;
        let written = read_toml(&task.folder.join("task.toml"), &file).map_err(as_pack_fault)?;
        if let Some((key, meant)) = misspelt_key(&written) {
            let remedy = format!("Did you mean `{meant}`? Correct it.");
            return Err(as_pack_fault(bad_key_in(
                &file,
                &key,
                "is not a known key",
                &remedy,
            )));
        }
        for (key, phase) in [
            ("agent", &task.settings.agent),
            ("verifier", &task.settings.verifier),
        ] {
            if phase
                .timeout_sec
                .is_some_and(|seconds| !(seconds > 0.0 && seconds <= MAX_SECONDS as f64))
            {
                let remedy = format!("Give a time above 0, and up to {MAX_SECONDS}.");
                return Err(as_pack_fault(bad_key_in(
                    &file,
                    &format!("{key}.timeout_sec"),
                    "is out of range",
                    &remedy,
                )));
            }
        }
        // A task with steps keeps these for each step.
        if task.settings.steps.is_empty() {
            task.require("instruction.md")?;
            task.require(VERIFIER)?;
        }
        Ok(task)
    }

    pub fn require(&self, file: &str) -> Result<()> {
        match self.folder.join(file).is_file() {
            true => Ok(()),
            false => Err(self.fault(file, "is missing", "Add it to the task.")),
        }
    }

    pub fn fault(&self, file: &str, cause: &str, remedy: &str) -> Problem {
        Problem::new("bad-pack", format!("{}/{file} {cause}", self.name), remedy)
    }
}

pub fn as_pack_fault(problem: Problem) -> Problem {
    Problem {
        code: "bad-pack".to_owned(),
        ..problem
    }
}

pub fn hash(pack: &Path, ids: &[String]) -> Result<String> {
    let hashes = ids.iter().map(|id| {
        Ok(format!(
            "{id} {}",
            FileSet::read(&pack.join(id), LARGEST_TASK)?
                .manifest()
                .hash()
        ))
    });
    Ok(digest(hashes.collect::<Result<Vec<_>>>()?))
}

/// Harbor has many keys that are not read here, so only a slip in one that is read is refused.
fn misspelt_key(settings: &toml::Table) -> Option<(String, &'static str)> {
    const PHASES: [&str; 4] = ["agent", "verifier", "solution", "environment"];
    const KEYS: [&str; 5] = [
        "timeout_sec",
        "network_mode",
        "allow_internet",
        "workdir",
        "docker_image",
    ];
    let slip = |key: &String, known: &[&'static str]| {
        let meant = known
            .iter()
            .find(|it| strsim::damerau_levenshtein(key, it) == 1)?;
        Some((key.clone(), *meant))
    };
    let mut inner = PHASES
        .iter()
        .filter_map(|it| settings.get(*it)?.as_table())
        .flat_map(toml::Table::keys);
    settings
        .keys()
        .find_map(|key| slip(key, &PHASES))
        .or_else(|| inner.find_map(|key| slip(key, &KEYS)))
}
