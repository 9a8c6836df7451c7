//! Task packs, in Harbor's format: a folder for each task, with its settings in task.toml, what the
//! agent is asked in instruction.md, a verifier that writes a reward, and optionally a solution.
//! A file of evals stands in for a pack, with a task for each eval.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::config::ConfigFile;
use super::evals::{self, Eval};
use crate::base::types::{IoContext, Problem, ProblemCode, Result, digest, text};
use crate::base::workspace::config::MAX_SECONDS;
use crate::base::workspace::{FileSet, Workspace, bad_key_in, read_text, read_toml};

pub const MAX_TASK_BYTES: u64 = 256 << 20;
pub const VERIFIER: &str = "tests/test.sh";
pub const SOLUTION: &str = "solution/solve.sh";

#[derive(Debug, Clone)]
pub struct Task {
    pub id: String,
    pub folder: PathBuf,
    /// What messages call its folder.
    pub name: String,
    pub settings: TaskSettings,
    /// Set for a task from a file of evals. That file is then its `folder`.
    pub eval: Option<Eval>,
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

/// One table of task.toml. Each uses only some of these keys.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Phase {
    pub timeout_sec: Option<f64>,
    pub env: BTreeMap<String, String>,
    pub network_mode: Option<String>,
    pub allow_internet: Option<bool>,
    pub workdir: Option<String>,
    pub docker_image: Option<String>,
    #[serde(flatten)]
    pub unread: toml::Table,
}

pub fn is_evals(pack: &Path) -> bool {
    pack.is_file() || !pack.is_dir() && pack.extension().is_some_and(|end| end == "json")
}

/// The ids of the tasks in the pack that `file` names: its subfolders that look like one.
pub fn task_ids(workspace: &Workspace, file: &ConfigFile, pack: &Path) -> Result<Vec<String>> {
    if file.config.evals.is_some() {
        let evals = evals::read(pack, &workspace.display(pack))?;
        return Ok(evals.into_iter().map(|eval| eval.id).collect());
    }
    let mut ids = Vec::new();
    if pack.is_dir() {
        for entry in std::fs::read_dir(pack).doing("read", pack)? {
            let entry = entry.doing("read", pack)?;
            if looks_like_a_task(&entry.path())
                && let Ok(id) = entry.file_name().into_string()
            {
                ids.push(id);
            }
        }
    }
    if ids.is_empty() {
        let remedy = "Give each task a subfolder with task.toml, instruction.md and tests/test.sh. \
            A file of evals goes in `evals`.";
        return Err(file.bad_key("taskPack", "holds no task", remedy));
    }
    ids.sort();
    Ok(ids)
}

fn looks_like_a_task(folder: &Path) -> bool {
    ["task.toml", "instruction.md", VERIFIER]
        .iter()
        .any(|file| folder.join(file).exists())
}

impl Task {
    pub fn load_all(workspace: &Workspace, pack: &Path, ids: &[String]) -> Result<Vec<Self>> {
        if is_evals(pack) {
            return Self::load_evals(&workspace.display(pack), pack, ids);
        }
        ids.iter()
            .map(|id| Self::load(workspace, pack, id))
            .collect()
    }

    fn load_evals(name: &str, file: &Path, ids: &[String]) -> Result<Vec<Self>> {
        let evals = evals::read(file, name)?;
        let load = |id: &String| {
            let eval = evals.iter().find(|eval| eval.id == *id).ok_or_else(|| {
                let cause = format!("{name} no longer has the eval {id}, which is in a split");
                Problem::new(ProblemCode::BadPack, cause, "Put it back.")
            })?;
            Ok(Self {
                id: id.clone(),
                folder: file.to_owned(),
                name: name.to_owned(),
                settings: TaskSettings::default(),
                eval: Some(eval.clone()),
            })
        };
        ids.iter().map(load).collect()
    }

    fn load(workspace: &Workspace, pack: &Path, id: &str) -> Result<Self> {
        let folder = pack.join(id);
        let mut task = Self {
            id: id.to_owned(),
            name: workspace.display(&folder),
            folder,
            settings: TaskSettings::default(),
            eval: None,
        };
        task.require("task.toml")?;
        let name = format!("{}/task.toml", task.name);
        task.settings =
            read_settings(&task.folder.join("task.toml"), &name).map_err(as_pack_fault)?;
        // A task with steps has an instruction and a verifier in each step instead.
        if task.settings.steps.is_empty() {
            task.require("instruction.md")?;
            task.require(VERIFIER)?;
        }
        Ok(task)
    }

    /// What the agent is asked.
    pub fn instruction(&self) -> Result<String> {
        // Benchmarks mark their files so, to keep them out of training data. Harbor hides them too.
        static CANARY_LINES: LazyLock<Regex> = LazyLock::new(|| {
            text::pattern(r"(?i)\A([ \t]*(<!--.*canary.*-->|#.*canary.*)[ \t]*\n)+([ \t]*\n)*")
        });
        if let Some(eval) = &self.eval {
            return Ok(eval.instruction());
        }
        let name = format!("{}/instruction.md", self.name);
        let written = read_text(&self.folder.join("instruction.md"), &name)?;
        Ok(CANARY_LINES.replace(&written, "").into_owned())
    }

    /// Of a folder as it is on disk now, and of an eval as it was read.
    pub fn hash(&self) -> Result<String> {
        match &self.eval {
            Some(eval) => Ok(eval.hash()),
            None => {
                let pack = self.folder.parent().unwrap_or(&self.folder);
                hash(pack, std::slice::from_ref(&self.id))
            }
        }
    }

    pub fn is_a_trigger_query(&self) -> bool {
        let eval = self.eval.as_ref();
        eval.is_some_and(|eval| eval.should_trigger.is_some())
    }

    pub fn require(&self, file: &str) -> Result<()> {
        if self.folder.join(file).is_file() {
            Ok(())
        } else {
            Err(self.fault(file, "is missing", "Add it to the task."))
        }
    }

    pub fn fault(&self, file: &str, cause: &str, remedy: &str) -> Problem {
        Problem::new(
            ProblemCode::BadPack,
            format!("{}/{file} {cause}", self.name),
            remedy,
        )
    }
}

/// `name` is what errors call the file.
fn read_settings(path: &Path, name: &str) -> Result<TaskSettings> {
    let settings: TaskSettings = read_toml(path, name)?;
    if let Some((key, meant)) = misspelt_key(&read_toml(path, name)?) {
        let remedy = format!("Did you mean `{meant}`? Correct it.");
        return Err(bad_key_in(name, key, "is not a known key", &remedy));
    }
    for (table, phase) in [("agent", &settings.agent), ("verifier", &settings.verifier)] {
        let is_in_range = phase
            .timeout_sec
            .is_none_or(|seconds| seconds > 0.0 && seconds <= MAX_SECONDS as f64);
        if !is_in_range {
            let key = format!("{table}.timeout_sec");
            let remedy = format!("Give a time above 0, and up to {MAX_SECONDS}.");
            return Err(bad_key_in(name, &key, "is out of range", &remedy));
        }
    }
    Ok(settings)
}

pub fn as_pack_fault(problem: Problem) -> Problem {
    Problem {
        code: ProblemCode::BadPack,
        ..problem
    }
}

pub fn hash(pack: &Path, ids: &[String]) -> Result<String> {
    let mut hashes = Vec::new();
    for id in ids {
        let files = FileSet::read(&pack.join(id), MAX_TASK_BYTES)?;
        hashes.push(format!("{id} {}", files.manifest().hash()));
    }
    Ok(digest(hashes))
}

/// Harbor has many keys that are not read here, so only a typo in one that is read is refused.
/// Returns the key as written, and as it was meant.
fn misspelt_key(settings: &toml::Table) -> Option<(&str, &'static str)> {
    const PHASES: [&str; 4] = ["agent", "verifier", "solution", "environment"];
    const KEYS: [&str; 5] = [
        "timeout_sec",
        "network_mode",
        "allow_internet",
        "workdir",
        "docker_image",
    ];
    let mut inner_keys = PHASES
        .iter()
        .filter_map(|phase| settings.get(*phase)?.as_table())
        .flat_map(toml::Table::keys);
    settings
        .keys()
        .find_map(|key| typo_of(key, &PHASES))
        .or_else(|| inner_keys.find_map(|key| typo_of(key, &KEYS)))
}

pub fn typo_of<'a>(key: &'a str, known: &[&'static str]) -> Option<(&'a str, &'static str)> {
    let meant = known
        .iter()
        .find(|known| strsim::damerau_levenshtein(key, known) == 1)?;
    Some((key, meant))
}
