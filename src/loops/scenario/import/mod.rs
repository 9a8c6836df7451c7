//! Makes a scenario of another tool's suite. What has no counterpart here is listed, in the reply and
//! at the top of the new file, so that nobody takes the scenario for the whole suite.

pub mod assertions;
mod fluxloop;
mod promptfoo;
mod providers;

use std::path::Path;

use serde::Serialize;
use serde_json::Value;

use super::authoring::{Action, ScenarioView};
use super::definition::{FOLDER, Input, Persona, SCENARIO_FILE, Scenario, lock_scenarios};
use super::quality;
use crate::base::types::{Problem, ProblemCode, Result, text};
use crate::base::workspace::{Workspace, parse_yaml_1_2, read_text, replace_file};
use crate::engine::contracts::Contract;

/// The keys of a new scenario.yaml.
#[derive(Default, Serialize)]
struct Imported {
    goal: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    personas: Vec<Persona>,
    inputs: Vec<Input>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    contracts: Vec<Contract>,
    #[serde(skip)]
    not_converted: Vec<String>,
}

/// With no `file`, `name` is taken for it.
pub fn import(
    workspace: &Workspace,
    name: Option<&str>,
    file: Option<&str>,
) -> Result<ScenarioView> {
    let (name, file) = match (name, file) {
        (name, Some(file)) => (name, file),
        (Some(file), None) => (None, file),
        (None, None) => (None, "promptfooconfig.yaml"),
    };
    let path = workspace.root().join(workspace.confine("file", file)?);
    if !path.exists() {
        let cause = format!("names {file}, which does not exist");
        return Err(Problem::bad_argument(
            "file",
            cause,
            "Give its path from the project root.",
        ));
    }
    let name = name.map_or_else(|| default_name(&path), str::to_owned);
    if name.is_empty() || name.starts_with('.') || name.contains('/') {
        return Err(Problem::bad_argument(
            "name",
            "cannot name a folder",
            "Give a plain word.",
        ));
    }
    let imported = read(workspace, &path, file)?;
    write(workspace, &name, &imported)?;
    let scenario = Scenario::load(workspace, Some(&name))?;
    let content = scenario.content(workspace)?;
    let mut view = ScenarioView::of_scenario(
        Action::Import,
        &scenario,
        &content,
        quality::errors(&content),
    )?;
    view.summary = format!(
        "wrote {} and {} to {}",
        text::counted(content.inputs.len(), "input"),
        text::counted(content.all_contracts().count(), "contract"),
        scenario.path(SCENARIO_FILE)
    );
    if imported.target.is_none() {
        view.next_step = format!("add `target` to it; {}", view.next_step);
    }
    view.not_converted = imported.not_converted;
    Ok(view)
}

fn default_name(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    stem.replace("promptfooconfig", "promptfoo")
        .trim_start_matches('.')
        .to_owned()
}

fn read(workspace: &Workspace, path: &Path, name: &str) -> Result<Imported> {
    if path.is_dir() {
        return fluxloop::read_folder(workspace, path);
    }
    let folder = path.parent().unwrap_or(path);
    if path
        .extension()
        .is_some_and(|end| end == "csv" || end == "tsv")
    {
        let file = format!("file://{}", path.file_name().unwrap_or_default().display());
        return promptfoo::read(workspace, folder, &serde_json::json!({"tests": file}));
    }
    let document: Value = parse_yaml_1_2(&read_text(path, name)?, name)?;
    let has = |keys: &[&str]| keys.iter().any(|key| document.get(key).is_some());
    if has(&["prompts", "tests", "providers", "scenarios"]) {
        promptfoo::read(workspace, folder, &document)
    } else if has(&["inputs", "base_inputs", "items", "personas"]) {
        fluxloop::read_documents(&[document])
    } else {
        Err(cannot_import(format!(
            "{name} is neither promptfoo's config nor FluxLoop's inputs"
        )))
    }
}

fn write(workspace: &Workspace, name: &str, imported: &Imported) -> Result<()> {
    let _lock = lock_scenarios(workspace)?;
    let file = format!("{FOLDER}/{name}/{SCENARIO_FILE}");
    let path = workspace.root().join(&file);
    if path.exists() {
        let cause = format!("is taken: {file} exists");
        return Err(Problem::bad_argument(
            "name",
            cause,
            "Give another, with `file` for the source.",
        ));
    }
    let comment =
        |item: &String| format!("# Not converted: {}\n", item.replace(char::is_control, " "));
    let comments = String::from_iter(imported.not_converted.iter().map(comment));
    let yaml = serde_saphyr::to_string(imported).map_err(Problem::internal)?;
    replace_file(&path, (comments + &yaml).as_bytes())
}

fn cannot_import(cause: String) -> Problem {
    let remedy = "Give a promptfoo config or CSV, or a FluxLoop scenario's folder or inputs.";
    Problem::new(ProblemCode::BadConfig, cause, remedy)
}

/// A list, or one item that stands for a list.
fn items(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}
