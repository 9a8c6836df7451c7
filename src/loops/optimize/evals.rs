//! Cases from one file, in either of the forms that skill-creator writes: evals, each a prompt with
//! expectations, or queries that should or should not make an agent load the skill.

use std::collections::HashSet;
use std::path::{Component, Path};

use serde::Deserialize;

use super::pack::MAX_TASK_BYTES;
use super::splits::WrittenId;
use crate::base::types::{IoContext, Problem, ProblemCode, Result, digest, text};
use crate::base::workspace::{FileSet, read_json, read_text};
use crate::engine::contracts::Contract;

#[derive(Debug, Clone)]
pub struct Eval {
    pub id: String,
    pub prompt: String,
    /// The right answer, or a description of it.
    pub expected: Option<String>,
    /// By the paths that the entry gives them.
    pub files: FileSet,
    /// Its own, and a rubric for each expectation.
    pub contracts: Vec<Contract>,
    /// Set for a trigger query, which has nothing else to grade.
    pub should_trigger: Option<bool>,
}

#[derive(Deserialize)]
struct Listing {
    #[serde(alias = "queries")]
    evals: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    id: Option<WrittenId>,
    #[serde(alias = "query")]
    prompt: String,
    #[serde(alias = "expected")]
    expected_output: Option<String>,
    files: Option<Vec<String>>,
    expectations: Option<Vec<Expectation>>,
    /// skill-creator's instructions use this name, and its schema the other.
    assertions: Option<Vec<Expectation>>,
    contracts: Option<Vec<Contract>>,
    should_trigger: Option<bool>,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "an expectation must be a sentence, or have one as `text` or `description`"
)]
enum Expectation {
    Sentence(String),
    Text { text: String },
    Described { description: String },
}

/// `name` is what errors call the file.
pub fn read(path: &Path, name: &str) -> Result<Vec<Eval>> {
    let is_a_bare_list = read_text(path, name)?.trim_start().starts_with('[');
    let (entries, unknown_keys): (Vec<Entry>, _) = match is_a_bare_list {
        true => read_json(path, name)?,
        false => read_json(path, name).map(|(Listing { evals }, unknown)| (evals, unknown))?,
    };
    let fault = |cause: String, remedy: &str| {
        Problem::new(ProblemCode::BadPack, format!("{name}: {cause}"), remedy)
    };
    if let Some((key, meant)) = unknown_keys.iter().find_map(|key| misspelt(key)) {
        let remedy = format!("Did you mean `{meant}`? Correct it.");
        return Err(fault(format!("`{key}` is not a known key"), &remedy));
    }
    if entries.is_empty() {
        let remedy = "Add some, each with `prompt` and `expectations`.";
        return Err(fault("it holds no eval".to_owned(), remedy));
    }
    let mut ids = HashSet::new();
    let mut evals = Vec::new();
    for (position, mut entry) in (1..).zip(entries) {
        let id = entry.id.take().map_or(format!("{position}"), String::from);
        if id.is_empty() || id.contains(['/', '\0']) || !ids.insert(id.clone()) {
            let cause = format!(
                "the id `{}` is empty, repeated or has a `/`",
                text::clip(&id, 60)
            );
            return Err(fault(cause, "Give each eval an id of its own."));
        }
        let eval = entry
            .into_eval(&id, path)
            .map_err(|problem| fault(format!("eval {id} {}", problem.message), &problem.remedy))?;
        evals.push(eval);
    }
    Ok(evals)
}

/// Files have keys for other tools, so only a typo in one that is read here is refused.
fn misspelt(path: &str) -> Option<(&str, &'static str)> {
    const KEYS: [&str; 6] = [
        "expected_output",
        "files",
        "expectations",
        "assertions",
        "contracts",
        "should_trigger",
    ];
    super::pack::typo_of(path.rsplit('.').next()?, &KEYS)
}

fn bad_entry(cause: impl Into<String>, remedy: &str) -> Problem {
    Problem::new(ProblemCode::BadPack, cause, remedy)
}

impl Entry {
    fn into_eval(self, id: &str, evals_file: &Path) -> Result<Eval> {
        if self.prompt.trim().is_empty() {
            return Err(bad_entry(
                "has an empty prompt",
                "Write what a user would ask.",
            ));
        }
        let expected = self.expected_output.filter(|text| !text.trim().is_empty());
        let mut contracts = self.contracts.unwrap_or_default();
        let expectations = self.expectations.into_iter().chain(self.assertions);
        contracts.extend(expectations.flatten().map(|expectation| {
            let (Expectation::Sentence(text)
            | Expectation::Text { text }
            | Expectation::Described { description: text }) = expectation;
            rubric(text)
        }));
        // skill-creator writes the prompts first, and adds the expectations later.
        if contracts.is_empty()
            && let Some(expected) = &expected
        {
            contracts.push(rubric(format!("The agent's work fits this: {expected}")));
        }
        for contract in &contracts {
            if let Some(fault) = contract.fault() {
                let cause = format!("has a check that cannot be run: {fault}");
                return Err(bad_entry(cause, "Correct it."));
            }
            if contract.needs_expected() && expected.is_none() {
                let cause = "has a contract about the expected answer, and no such answer";
                return Err(bad_entry(cause, "Add `expected_output`."));
            }
        }
        let is_graded = contracts.iter().any(Contract::gates);
        if !is_graded && self.should_trigger.is_none() {
            let remedy = "Add `expectations`, `contracts`, `expected_output` or `should_trigger`.";
            return Err(bad_entry("has nothing to grade", remedy));
        }
        Ok(Eval {
            id: id.to_owned(),
            prompt: self.prompt,
            expected,
            files: input_files(&self.files.unwrap_or_default(), evals_file)?,
            contracts,
            should_trigger: self.should_trigger.filter(|_| !is_graded),
        })
    }
}

fn rubric(statement: String) -> Contract {
    Contract {
        rubric: Some(statement),
        ..Contract::default()
    }
}

/// A path starts at the skill's folder, which holds the evals' folder, or else at that one.
fn input_files(paths: &[String], evals_file: &Path) -> Result<FileSet> {
    let mut files = FileSet::default();
    for written in paths {
        let mut bases = evals_file.ancestors().skip(1).take(2).collect::<Vec<_>>();
        bases.reverse();
        let mut places = bases.iter().map(|base| base.join(written));
        let Some(source) = places.find(|path| path.exists()) else {
            let cause = format!("names the file {written}, which does not exist");
            return Err(bad_entry(cause, "Give its path from the skill's folder."));
        };
        let place = place_in_work_folder(written);
        if source.is_dir() {
            let inner = FileSet::read(&source, MAX_TASK_BYTES)?.0.into_iter();
            let placed = |name| place_in_work_folder(&format!("{place}/{name}"));
            files
                .0
                .extend(inner.map(|(name, file)| (placed(name), file)));
        } else {
            let data = std::fs::read(&source).doing("read", &source)?;
            files.0.extend(FileSet::of_one_file(&place, data).0);
        }
    }
    let own_text = std::fs::read(evals_file).doing("read", evals_file)?;
    files.0.retain(|_, file| file.data != own_text);
    Ok(files)
}

/// The path without what would lead out of the folder.
fn place_in_work_folder(path: &str) -> String {
    let names = Path::new(path).components().filter_map(|part| match part {
        Component::Normal(name) => name.to_str(),
        _ => None,
    });
    names.collect::<Vec<_>>().join("/")
}

impl Eval {
    /// The prompt, and the input files that it does not name.
    pub fn instruction(&self) -> String {
        let paths = self.files.0.keys().map(String::as_str);
        let unnamed: Vec<_> = paths
            .filter(|path| !self.prompt.contains(file_name(path)))
            .collect();
        match unnamed.is_empty() {
            true => self.prompt.clone(),
            false => format!("{}\n\nInput files: {}", self.prompt, unnamed.join(", ")),
        }
    }

    /// What the work folder starts with. A prompt may call a file by its name alone, so each
    /// that has a name of its own is at the top too.
    pub fn work_folder(&self) -> FileSet {
        let mut folder = self.files.clone();
        for (path, file) in &self.files.0 {
            let name = file_name(path);
            let is_taken = self.files.0.keys().any(|other| {
                other != path && file_name(other) == name || other.split('/').next() == Some(name)
            });
            if !is_taken {
                folder.0.insert(name.to_owned(), file.clone());
            }
        }
        folder
    }

    pub fn needs_a_judge(&self) -> bool {
        self.contracts.iter().any(|check| check.rubric.is_some())
    }

    pub fn hash(&self) -> String {
        let graded = (&self.expected, &self.contracts, self.should_trigger);
        let entry = serde_json::json!([self.id, self.prompt, graded]);
        digest([entry.to_string(), self.files.manifest().hash()])
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
