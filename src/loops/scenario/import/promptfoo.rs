//! A promptfoo config: each test with each prompt becomes an input.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use minijinja::Environment;
use minijinja::value::{Serde, ValueKind};
use serde_json::{Value, json};

use super::{Imported, assertions, cannot_import, items, providers};
use crate::base::types::{Problem, Result, text};
use crate::base::workspace::{Workspace, all_files, parse_yaml_1_2, read_text};
use crate::engine::contracts::Contract;
use crate::loops::scenario::definition::Input;
use crate::loops::scenario::ground_truth::rows;
use crate::loops::scenario::variables::{Variables, as_text};

const FILE: &str = "file://";
const INPUT_NAMES: [&str; 4] = ["input", "question", "prompt", "query"];
const SCRIPTS: [&str; 7] = ["js", "cjs", "mjs", "ts", "py", "rb", "sh"];

struct Reader<'a> {
    workspace: &'a Workspace,
    /// Paths start here.
    folder: &'a Path,
    config: &'a Value,
    templates: Environment<'a>,
    /// What was not converted, with the inputs that it concerns.
    lacks: BTreeMap<String, Vec<String>>,
}

pub(super) fn read(workspace: &Workspace, folder: &Path, config: &Value) -> Result<Imported> {
    let mut templates = Environment::new();
    templates.add_filter("dump", |value: minijinja::Value| json!(value).to_string());
    templates.add_filter("load", |text: &str| {
        minijinja::Value::from(Serde(
            serde_json::from_str::<Value>(text).unwrap_or_default(),
        ))
    });
    templates.set_formatter(|output, state, value| match value.kind() {
        ValueKind::Bool => Ok(write!(output, "{}", value.is_true())?),
        _ => minijinja::escape_formatter(output, state, value),
    });
    let mut reader = Reader {
        workspace,
        folder,
        config,
        templates,
        lacks: BTreeMap::new(),
    };
    let target = reader.target();
    let prompts = reader.prompts()?;
    let mut inputs = Vec::new();
    for (number, test) in (1..).zip(reader.all_tests()?) {
        inputs.extend(reader.inputs_of(&format!("t{number}"), &test, &prompts));
    }
    if config.get("extensions").is_some() {
        reader.lack("`extensions`, which are scripts", "");
    }
    let in_words = |(what, ids): (String, Vec<String>)| match ids.is_empty() {
        true => what,
        false => format!("{what} ({})", text::some_of(&ids, 20)),
    };
    Ok(Imported {
        goal: as_text(&config["description"]),
        target,
        inputs,
        not_converted: reader.lacks.into_iter().map(in_words).collect(),
        ..Imported::default()
    })
}

impl Reader<'_> {
    fn lack(&mut self, what: impl Into<String>, id: &str) {
        let ids = self.lacks.entry(what.into()).or_default();
        ids.extend((!id.is_empty()).then(|| id.to_owned()));
    }

    /// A scenario has one target, so it is the first provider that converts.
    fn target(&mut self) -> Option<Value> {
        let mut first = None;
        for provider in items(
            self.config
                .get("providers")
                .unwrap_or(&self.config["targets"]),
        ) {
            let id = providers::id_of(provider);
            match providers::target_of(provider).filter(|_| first.is_none()) {
                Some((target, settings)) => {
                    first = Some(target);
                    settings
                        .iter()
                        .for_each(|key| self.lack(format!("`{key}` of the provider {id}"), ""));
                }
                None => self.lack(format!("the provider {id}"), ""),
            }
        }
        first
    }

    /// The files that a reference names, which may be a pattern. `None` for a script or an address.
    fn files(&self, reference: &str) -> Result<Option<Vec<PathBuf>>> {
        let name = reference.trim_start_matches(FILE);
        let extension = name
            .split(':')
            .next()
            .and_then(|name| name.rsplit('.').next());
        if name.contains("://") || SCRIPTS.contains(&extension.unwrap_or_default()) {
            return Ok(None);
        }
        let mut paths = vec![self.folder.join(name)];
        if let Some(glob) = globset::Glob::new(name.trim_start_matches("./"))
            .ok()
            .filter(|_| name.contains('*'))
        {
            let matcher = glob.compile_matcher();
            let found = all_files(self.folder).filter(|file| matcher.is_match(file.as_str()));
            paths = found.map(|file| self.folder.join(&file)).collect();
            paths.sort();
        }
        if paths.is_empty() {
            return Err(cannot_import(format!("no file matches {name}")));
        }
        for path in &paths {
            self.workspace.confine("file", &path.to_string_lossy())?;
        }
        Ok(Some(paths))
    }

    fn text_of(&self, path: &Path) -> Result<String> {
        read_text(path, &self.workspace.display(path))
    }

    /// What a value stands for: the content of its file, or what its `$ref` names.
    fn resolved(&self, value: &Value) -> Result<Value, String> {
        if let Some(place) = value["$ref"].as_str() {
            let found = place
                .strip_prefix('#')
                .and_then(|pointer| self.config.pointer(pointer));
            return found
                .cloned()
                .ok_or(format!("{place} is not in the config"));
        }
        let Some(reference) = value.as_str().filter(|text| text.starts_with(FILE)) else {
            return Ok(value.clone());
        };
        let files = self.files(reference).map_err(|problem| problem.message)?;
        let Some([path]) = files.as_deref() else {
            return Err(format!("{reference} is a script, or several files"));
        };
        let source = self.text_of(path).map_err(|problem| problem.message)?;
        match path
            .extension()
            .is_some_and(|end| end == "json" || end == "yaml" || end == "yml")
        {
            true => parse_yaml_1_2(&source, reference).map_err(|problem| problem.message),
            false => Ok(source.trim().into()),
        }
    }

    fn prompts(&mut self) -> Result<Vec<String>> {
        let mut prompts = Vec::new();
        for prompt in items(&self.config["prompts"]) {
            let written = as_text(
                ["raw", "id"]
                    .iter()
                    .find_map(|key| prompt.get(key))
                    .unwrap_or(prompt),
            );
            let is_a_file = written.starts_with(FILE) || self.folder.join(&written).is_file();
            if !is_a_file {
                prompts.push(written);
            } else if let Some(files) = self.files(&written)? {
                for path in files {
                    let source = self.text_of(&path)?;
                    let is_a_list = path.extension().is_some_and(|end| end == "txt");
                    let parts = source.split(if is_a_list { "\n---\n" } else { "\0" });
                    prompts.extend(parts.map(|part| part.trim().to_owned()));
                }
            } else {
                self.lack(format!("the prompt {written}, which is a script"), "");
            }
        }
        Ok(prompts)
    }

    /// Each with the default test's variables, assertions and options.
    fn all_tests(&mut self) -> Result<Vec<Value>> {
        let config = self.config;
        let default = self
            .resolved(&config["defaultTest"])
            .map_err(cannot_import)?;
        let mut tests = self.tests(&config["tests"])?;
        for scenario in items(&config["scenarios"]) {
            let scenario = self.resolved(scenario).map_err(cannot_import)?;
            for scenario in items(&scenario) {
                let own_tests = self.tests(&scenario["tests"])?;
                for setting in self.tests(&scenario["config"])? {
                    tests.extend(own_tests.iter().map(|test| merged(&setting, test)));
                }
            }
        }
        if tests.is_empty() {
            tests.push(json!({}));
        }
        Ok(tests.iter().map(|test| merged(&default, test)).collect())
    }

    fn tests(&mut self, listed: &Value) -> Result<Vec<Value>> {
        let mut tests = Vec::new();
        for entry in items(listed) {
            let Some(reference) = entry.as_str().or(entry["path"].as_str()) else {
                tests.push(entry.clone());
                continue;
            };
            let Some(files) = self.files(reference)? else {
                self.lack(format!("the tests of {reference}"), "");
                continue;
            };
            for path in files {
                tests.extend(tests_in(
                    &self.text_of(&path)?,
                    &self.workspace.display(&path),
                )?);
            }
        }
        Ok(tests)
    }

    fn inputs_of(&mut self, id: &str, test: &Value, prompts: &[String]) -> Vec<Input> {
        let combinations = self.variables(test).unwrap_or_else(|cause| {
            self.lack(format!("a test, since {cause}"), id);
            Vec::new()
        });
        let mut inputs = Vec::new();
        for (number, vars) in (1..).zip(&combinations) {
            let id = if combinations.len() > 1 {
                format!("{id}-v{number}")
            } else {
                id.to_owned()
            };
            let own_prompt = [prompt_without_config(vars)];
            let prompts = if prompts.is_empty() {
                &own_prompt
            } else {
                prompts
            };
            for (number, prompt) in (1..).zip(prompts) {
                let id = if prompts.len() > 1 {
                    format!("{id}-p{number}")
                } else {
                    id.clone()
                };
                match self.input(&id, test, prompt, vars) {
                    Ok(input) => inputs.push(input),
                    Err(cause) => self.lack(format!("a test, since {cause}"), &id),
                }
            }
        }
        inputs
    }

    /// A list of texts stands for a test with each.
    fn variables(&self, test: &Value) -> Result<Vec<Variables>, String> {
        let expands = test["options"]["disableVarExpansion"] != true;
        let mut combinations = vec![Variables::new()];
        for (name, value) in test["vars"].as_object().into_iter().flatten() {
            let choices = match value[0].is_string() && expands {
                true => items(value),
                false => std::slice::from_ref(value),
            };
            let choices = choices
                .iter()
                .map(|choice| self.resolved(choice))
                .collect::<Result<Vec<_>, _>>()?;
            let extended = |vars: &Variables| {
                let with = |choice: &Value| {
                    vars.clone()
                        .into_iter()
                        .chain([(name.clone(), choice.clone())])
                        .collect()
                };
                Vec::from_iter(choices.iter().map(with))
            };
            combinations = combinations.iter().flat_map(extended).collect();
        }
        combinations.iter().map(|vars| self.filled(vars)).collect()
    }

    /// A text may use the other variables, and loses its last line break.
    fn filled(&self, vars: &Variables) -> Result<Variables, String> {
        let fill = |(name, value): (&String, &Value)| match value.as_str() {
            Some(template) => Ok((name.clone(), self.render(template, vars)?.into())),
            None => Ok((name.clone(), value.clone())),
        };
        vars.iter().map(fill).collect()
    }

    fn render(&self, template: &str, vars: &Variables) -> Result<String, String> {
        let rendered = self.templates.render_str(template, Serde(vars));
        rendered.map_err(|error| format!("a template cannot be filled in: {error}"))
    }

    fn input(
        &mut self,
        id: &str,
        test: &Value,
        prompt: &str,
        vars: &Variables,
    ) -> Result<Input, String> {
        let contracts = self.contracts(id, test, &test["assert"], vars);
        if !contracts.iter().any(Contract::gates) {
            return Err("it has no assertion that converts".to_owned());
        }
        if !test["threshold"].is_null() {
            self.lack("`threshold`: here each assertion must hold", id);
        }
        for key in ["provider", "providerOutput", "assertScoringFunction"] {
            if test.get(key).is_some() {
                self.lack(format!("a test's `{key}`"), id);
            }
        }
        let template = self.templates.template_from_str(prompt);
        let used = template.map(|template| template.undeclared_variables(false));
        for name in used
            .into_iter()
            .flatten()
            .filter(|name| !vars.contains_key(name))
        {
            self.lack(
                format!("the variable `{name}`, which is not set and is left empty"),
                id,
            );
        }
        // A prompt may be a list of chat messages, in JSON or YAML.
        let messages = parse_yaml_1_2::<Vec<Value>>(prompt, "").ok();
        let prompt = match messages
            .filter(|list| list.last().is_some_and(|last| last["content"].is_string()))
        {
            Some(messages) => {
                if messages.len() > 1 {
                    self.lack("a prompt's messages before its last. Put a system prompt in `target.system`", "");
                }
                as_text(&messages[messages.len() - 1]["content"])
            }
            None => prompt.to_owned(),
        };
        let [prefix, suffix] = ["prefix", "suffix"].map(|key| as_text(&test["options"][key]));
        Ok(Input {
            id: id.to_owned(),
            input: Some(prefix + &self.render(&prompt, vars)? + &suffix),
            vars: vars.clone(),
            contracts,
            ..Input::default()
        })
    }

    fn contracts(
        &mut self,
        id: &str,
        test: &Value,
        listed: &Value,
        vars: &Variables,
    ) -> Vec<Contract> {
        let mut contracts = Vec::new();
        for written in items(listed) {
            let assertion = self.resolved(written).unwrap_or_else(|_| written.clone());
            if assertion["type"] == "assert-set" && assertion["threshold"].is_null() {
                contracts.extend(self.contracts(id, test, &assertion["assert"], vars));
                continue;
            }
            let is_transformed = ["transform", "postprocess"]
                .iter()
                .any(|key| test["options"].get(key).is_some());
            let converted = match is_transformed {
                true => Err("it reads a transformed answer".to_owned()),
                false => self
                    .value_of(&assertion, vars)
                    .and_then(|value| assertions::convert(&assertion, &value)),
            };
            match converted {
                Ok(converted) => contracts.extend(converted),
                Err(cause) => self.lack(
                    format!("`{}`: {cause}", assertions::in_words(&assertion)),
                    id,
                ),
            }
        }
        contracts
    }

    fn value_of(&self, assertion: &Value, vars: &Variables) -> Result<Value, String> {
        let render = |value: &Value| match value {
            Value::String(template) => self.render(template, vars).map(Value::from),
            other => Ok(other.clone()),
        };
        match self.resolved(&assertion["value"])? {
            Value::Array(list) => list.iter().map(render).collect(),
            value => render(&value),
        }
    }
}

/// For a table that comes with no config: its input column, or else all its columns.
fn prompt_without_config(vars: &Variables) -> String {
    let place = |name: &String| format!("{{% raw %}}{}{{% endraw %}}", as_text(&vars[name]));
    let named = vars
        .keys()
        .find(|name| INPUT_NAMES.contains(&name.to_lowercase().as_str()));
    match named.or(vars.keys().next().filter(|_| vars.len() == 1)) {
        Some(name) => place(name),
        None => {
            Vec::from_iter(vars.keys().map(|name| format!("{name}: {}", place(name)))).join("\n")
        }
    }
}

fn merged(default: &Value, test: &Value) -> Value {
    let both = |key: &str| {
        let fields = [default, test].map(|side| side[key].as_object().cloned().unwrap_or_default());
        Value::from_iter(fields.into_iter().flatten())
    };
    let mut whole = Value::from_iter(
        [default, test]
            .into_iter()
            .filter_map(Value::as_object)
            .flatten()
            .map(|(key, value)| (key.clone(), value.clone())),
    );
    whole["vars"] = both("vars");
    whole["options"] = both("options");
    let inherits = test["options"]["disableDefaultAsserts"] != true;
    let inherited = items(&default["assert"]).iter().filter(|_| inherits);
    whole["assert"] = inherited.chain(items(&test["assert"])).cloned().collect();
    whole
}

fn tests_in(source: &str, name: &str) -> Result<Vec<Value>> {
    if name.ends_with(".csv") || name.ends_with(".tsv") {
        let rows = rows::from_plain_table(source).map_err(|problem| Problem {
            message: format!("{name}: {}", problem.message),
            ..problem
        })?;
        Ok(rows.into_iter().map(test_of_row).collect())
    } else if name.ends_with(".jsonl") {
        let lines = source.lines().filter(|line| !line.trim().is_empty());
        lines
            .map(|line| parse_yaml_1_2(line, name).map(test_of_record))
            .collect()
    } else {
        Ok(items(&parse_yaml_1_2(source, name)?)
            .iter()
            .cloned()
            .map(test_of_record)
            .collect())
    }
}

/// A record with neither key is only variables.
fn test_of_record(record: Value) -> Value {
    match record.get("vars").or(record.get("assert")) {
        Some(_) => record,
        None => json!({"vars": record}),
    }
}

fn test_of_row(cells: Vec<(String, String)>) -> Value {
    let mut test = json!({"vars": {}, "options": {}});
    let mut checks = Vec::new();
    for (column, cell) in cells {
        match column.to_lowercase().strip_prefix("__") {
            None if column.is_empty() => {}
            None => test["vars"][column] = cell.into(),
            Some(_) if cell.is_empty() => {}
            Some(key) if key.starts_with("expected") => checks.push(assertions::of_cell(&cell)),
            Some(key @ ("prefix" | "suffix")) => test["options"][key] = cell.into(),
            Some("threshold") => test["threshold"] = cell.into(),
            Some(_) => {}
        }
    }
    test["assert"] = checks.into();
    test
}
