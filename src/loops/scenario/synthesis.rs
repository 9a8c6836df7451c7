//! Has the model write personas and inputs, or reword inputs.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::definition::{Content, Input, Persona, Story};
use crate::base::process::Stop;
use crate::base::types::{Problem, ProblemCode, Result};
use crate::engine::llm::Model;

/// For a scenario that has neither stories nor personas.
const DEFAULT_PERSONAS: usize = 3;
/// How many of the latest inputs the model is shown, so that it does not repeat them.
const MAX_INPUTS_SHOWN: usize = 40;

pub struct Writer<'a> {
    pub model: &'a Model,
    pub stop: &'a Stop,
    pub content: &'a Content,
    /// The agent profile's text.
    pub profile: String,
}

/// The shape of an answer: a list under `key`, of objects with a text in each of `fields`.
struct ListShape {
    key: &'static str,
    fields: &'static [&'static str],
}

const PERSONAS: ListShape = ListShape {
    key: "personas",
    fields: &["name", "description"],
};
const INPUTS: ListShape = ListShape {
    key: "inputs",
    fields: &["input"],
};

/// One object of such a list.
type Item = BTreeMap<String, String>;

impl ListShape {
    fn schema(&self, max_items: usize) -> Value {
        let properties: Map<_, _> = self
            .fields
            .iter()
            .map(|name| ((*name).to_owned(), json!({"type": "string"})))
            .collect();
        let item = json!({"type": "object", "properties": properties, "required": self.fields});
        let list = json!({"type": "array", "items": item, "minItems": 1, "maxItems": max_items});
        json!({"type": "object", "properties": {self.key: list}, "required": [self.key]})
    }

    /// `None` when a field is missing or empty.
    fn read_item(&self, object: &Value) -> Option<Item> {
        let mut item = Item::new();
        for &name in self.fields {
            let text = object[name].as_str()?.trim();
            if text.is_empty() {
                return None;
            }
            item.insert(name.to_owned(), text.to_owned());
        }
        Some(item)
    }
}

impl Writer<'_> {
    /// One persona for each story that has none. With neither stories nor personas, a few.
    pub fn personas(&self) -> Result<Vec<Persona>> {
        let Content {
            personas, stories, ..
        } = self.content;
        let mut made = Vec::new();
        if stories.is_empty() && personas.is_empty() {
            let task = format!(
                "Invent {DEFAULT_PERSONAS} users who differ in knowledge, patience and style: \
                 a short lower-case `name` for each type, and a `description`."
            );
            let material = json!({"story": null});
            for item in self.ask_for_list(&task, &PERSONAS, DEFAULT_PERSONAS, material)? {
                made.push(self.new_persona(item, None, &made));
            }
        }
        for story in stories {
            let mut known_stories = personas.iter().filter_map(story_name);
            if known_stories.any(|name| name == story.name()) {
                continue;
            }
            let task = "Invent the one user who would live `story`: \
                        a short lower-case `name` for the type, and a `description`.";
            for item in self.ask_for_list(task, &PERSONAS, 1, json!({"story": story}))? {
                made.push(self.new_persona(item, Some(story), &made));
            }
        }
        Ok(made)
    }

    /// Its name differs from those of the scenario's personas, and of those in `made`.
    fn new_persona(&self, mut item: Item, story: Option<&Story>, made: &[Persona]) -> Persona {
        let others = self.content.personas.iter().chain(made);
        let mut name = item.remove("name").unwrap_or_default();
        while others.clone().any(|other| other.name == name) {
            name += "-2";
        }
        if let Some(story) = story {
            item.insert("story".to_owned(), story.name().to_owned());
        }
        let traits = item.into_iter().map(|(key, text)| (key, text.into()));
        Persona {
            name,
            traits: traits.collect(),
        }
    }

    /// Up to `count` opening messages, spread over the personas.
    pub fn inputs(&self, personas: &[Persona], count: usize) -> Result<Vec<Input>> {
        let mut taken_ids = super::definition::TakenIds::of(&self.content.inputs);
        let mut all = self.content.inputs.clone();
        for (index, persona) in personas.iter().enumerate().take(count) {
            let share = count / personas.len() + usize::from(index < count % personas.len());
            let story = story_name(persona).and_then(|name| self.content.story(name));
            let latest = all.iter().rev().take(MAX_INPUTS_SHOWN);
            let existing: Vec<_> = latest.map(Input::messages).collect();
            let task = format!(
                "Write {share} first messages that `persona` would send, in that user's own voice. \
                 Mix usual requests with edge cases, and repeat nothing in `existing`."
            );
            let material = json!({"persona": persona, "story": story, "existing": existing});
            for mut item in self.ask_for_list(&task, &INPUTS, share, material)? {
                let mut input = Input {
                    input: item.remove("input"),
                    persona: Some(persona.name.clone()),
                    story: story.map(|story| story.name().to_owned()),
                    ..Input::default()
                };
                if all.iter().all(|other| other.input != input.input) {
                    input.assign_id(&mut taken_ids);
                    all.push(input);
                }
            }
        }
        Ok(all.split_off(self.content.inputs.len()))
    }

    /// Another wording, to which the same answer is right.
    pub fn reword(&self, input: &Input) -> Result<String> {
        let task = "`input` is too like another test. Ask for the same thing in quite different \
                    words, so that the right answer stays the same.";
        let material = json!({"input": input.input, "persona": self.content.persona_of(input)});
        let mut items = self.ask_for_list(task, &INPUTS, 1, material)?;
        Ok(items[0].remove("input").unwrap_or_default())
    }

    /// Returns between 1 and `max_items` items.
    fn ask_for_list(
        &self,
        task: &str,
        shape: &ListShape,
        max_items: usize,
        mut material: Value,
    ) -> Result<Vec<Item>> {
        material["goal"] = json!(self.content.goal);
        material["agent"] = json!(self.profile);
        let instructions = format!("You prepare tests of an AI agent. {task}");
        let answer = self
            .model
            .ask(&instructions, &material, shape.schema(max_items), self.stop)
            .map_err(model_error)?;
        let objects = answer[shape.key].as_array().into_iter().flatten();
        let items: Vec<_> = objects
            .filter_map(|object| shape.read_item(object))
            .take(max_items)
            .collect();
        if items.is_empty() {
            let cause = format!("the model gave no usable {}", shape.key);
            return Err(model_error(cause));
        }
        Ok(items)
    }
}

fn story_name(persona: &Persona) -> Option<&str> {
    persona.traits.get("story")?.as_str()
}

fn model_error(cause: String) -> Problem {
    Problem::new(
        ProblemCode::ModelError,
        cause,
        "Nothing was written. Try again, or write them yourself.",
    )
}
