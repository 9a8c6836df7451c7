//! FluxLoop's inputs and personas, and from a scenario's folder also its target and its contracts.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Imported, cannot_import, items};
use crate::base::types::Result;
use crate::base::workspace::{Workspace, all_files, read_yaml};
use crate::engine::contracts::{Contract, Force};
use crate::loops::scenario::definition::{Input, Persona};
use crate::loops::scenario::variables::as_text;

const FOLDERS: [&str; 3] = ["configs", "inputs", "contracts"];

pub(super) fn read_folder(workspace: &Workspace, folder: &Path) -> Result<Imported> {
    let mut documents = Vec::new();
    for part in FOLDERS.map(|name| folder.join(name)) {
        let mut files = Vec::from_iter(all_files(&part));
        files.sort();
        for file in files
            .iter()
            .filter(|file| ["yaml", "yml"].contains(&file.extension()))
        {
            let path = part.join(file);
            documents.push(read_yaml(&path, &workspace.display(&path))?);
        }
    }
    read_documents(&documents)
}

pub(super) fn read_documents(documents: &[Value]) -> Result<Imported> {
    let all = |key: &'static str| {
        documents
            .iter()
            .flat_map(move |document| items(&document[key]))
    };
    let mut imported = Imported::default();
    for persona in all("personas") {
        match Persona::deserialize(persona) {
            Ok(persona) => imported.personas.push(persona),
            Err(error) => imported.not_converted.push(format!("a persona: {error}")),
        }
    }
    // The inputs that were generated take the place of those that they were made from.
    let mut entries = Vec::from_iter(all("inputs").chain(all("items")));
    if entries.is_empty() {
        entries.extend(all("base_inputs"));
    }
    for entry in entries {
        let input = input_of(entry, &mut imported.personas);
        imported.inputs.push(input);
    }
    if imported.inputs.is_empty() && imported.personas.is_empty() {
        return Err(cannot_import("it holds no input and no persona".to_owned()));
    }
    for document in documents {
        if let Some(callable) = document["runner"]["target"].as_str() {
            imported.target = Some(json!({"python": callable}));
        }
        imported.contracts.extend(rubric_of(document));
    }
    Ok(imported)
}

/// A persona that only the input names is added to `personas`.
fn input_of(entry: &Value, personas: &mut Vec<Persona>) -> Input {
    let field = |keys: &[&str]| {
        let mut values = keys
            .iter()
            .flat_map(|key| [&entry[key], &entry["metadata"][key]]);
        values.find(|value| !value.is_null()).map(as_text)
    };
    let persona = field(&["persona", "persona_name", "persona_id"]).map(|named| {
        let is_its = |known: &&Persona| {
            known.name == named || known.traits.get("id").is_some_and(|id| *id == named)
        };
        let known = personas.iter().find(is_its).map(|known| known.name.clone());
        known.unwrap_or_else(|| {
            let description =
                field(&["persona_description"]).map(|text| ("description".to_owned(), text.into()));
            personas.push(Persona {
                name: named.clone(),
                traits: description.into_iter().collect(),
            });
            named
        })
    });
    Input {
        id: field(&["input_item_id"]).unwrap_or_default(),
        input: entry.as_str().map(str::to_owned).or(field(&["input"])),
        expected: field(&["expected", "expected_output"]),
        persona,
        ..Input::default()
    }
}

/// FluxLoop's contracts are prose, so a model judges them.
fn rubric_of(document: &Value) -> Option<Contract> {
    Some(Contract {
        force: Force::deserialize(&document["type"]).ok()?,
        rubric: Some(document["description"].as_str()?.to_owned()),
        category: document["category"].as_str().map(str::to_owned),
        ..Contract::default()
    })
}
