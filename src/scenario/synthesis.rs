//! Has the model write personas and inputs, or rewrite inputs.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::definition::{Content, Input, Persona};
use crate::model::{Problem, Result};
use crate::network::Model;
use crate::process::Stop;

const PERSONAS: usize = 3;

pub struct Writer<'a> {
    pub model: &'a Model,
    pub stop: &'a Stop,
    pub content: &'a Content,
    /// The agent profile's text.
    pub profile: String,
}

impl Writer<'_> {
    /// Between 1 and `most` objects, each with a text in all of `fields`.
    fn list(
        &self,
        task: &str,
        (key, fields): (&str, &[&str]),
        most: usize,
        mut material: Value,
    ) -> Result<Vec<BTreeMap<String, String>>> {
        let properties: serde_json::Map<_, _> = fields
            .iter()
            .map(|name| ((*name).to_owned(), json!({"type": "string"})))
            .collect();
        let item = json!({"type": "object", "properties": properties, "required": fields});
        let schema = json!({"type": "object", "properties": {key: {"type": "array", "items": item, "minItems": 1, "maxItems": most}}, "required": [key]});
        (material["goal"], material["agent"]) = (
            self.content.goal.clone().into(),
            self.profile.clone().into(),
        );
        let refuse = |cause: String| {
            Problem::new(
                "model-error",
                cause,
                "Nothing was written. Try again, or write them yourself.",
            )
        };
        let answer = self
            .model
            .ask(
                &format!("You prepare tests of an AI agent. {task}"),
                &material,
                schema,
                self.stop,
            )
            .map_err(refuse)?;
        let filled = |item: &Value| {
            let text = |name: &&str| {
                Some((
                    (*name).to_owned(),
                    item[name]
                        .as_str()
                        .map(str::trim)
                        .filter(|it| !it.is_empty())?
                        .to_owned(),
                ))
            };
            fields.iter().map(text).collect()
        };
        let items: Vec<_> = answer[key]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(filled)
            .take(most)
            .collect();
        if items.is_empty() {
            Err(refuse(format!("the model gave no usable {key}")))
        } else {
            Ok(items)
        }
    }

    /// One persona for each story that has none. With neither stories nor personas, a few.
    pub fn personas(&self) -> Result<Vec<Persona>> {
        let (known, stories) = (&self.content.personas, &self.content.stories);
        let uncast = stories
            .iter()
            .filter(|story| known.iter().all(|it| story_of(it) != Some(story.name())));
        let mut wanted: Vec<_> = uncast.map(|story| (Some(story), 1)).collect();
        wanted.extend((stories.is_empty() && known.is_empty()).then_some((None, PERSONAS)));
        let mut made: Vec<Persona> = Vec::new();
        for (story, count) in wanted {
            let task = match story {
                Some(_) => "Invent the one user who would live `story`: a short lower-case `name` for the type, and a `description`.".to_owned(),
                None => format!("Invent {count} users who differ in knowledge, patience and style: a short lower-case `name` for each type, and a `description`."),
            };
            for mut fields in self.list(
                &task,
                ("personas", &["name", "description"]),
                count,
                json!({"story": story}),
            )? {
                let mut name = fields.remove("name").unwrap_or_default();
                while known.iter().chain(&made).any(|other| other.name == name) {
                    name += "-2";
                }
                fields.extend(story.map(|story| ("story".to_owned(), story.name().to_owned())));
                made.push(Persona {
                    name,
                    traits: fields
                        .into_iter()
                        .map(|(key, text)| (key, text.into()))
                        .collect(),
                });
            }
        }
        Ok(made)
    }

    /// About `count` opening messages, spread over the personas.
    pub fn inputs(&self, personas: &[Persona], count: usize) -> Result<Vec<Input>> {
        let mut taken = self
            .content
            .inputs
            .iter()
            .map(|input| input.id.clone())
            .collect();
        let mut made: Vec<Input> = Vec::new();
        for (index, persona) in personas.iter().enumerate().take(count) {
            let share = count / personas.len() + usize::from(index < count % personas.len());
            let story = self
                .content
                .stories
                .iter()
                .find(|story| story_of(persona) == Some(story.name()));
            let existing: Vec<_> = self
                .content
                .inputs
                .iter()
                .chain(&made)
                .rev()
                .take(40)
                .map(Input::messages)
                .collect();
            let task = format!(
                "Write {share} first messages that `persona` would send, in that user's own voice. Mix usual requests with edge cases, and repeat nothing in `existing`."
            );
            for mut fields in self.list(
                &task,
                ("inputs", &["input"]),
                share,
                json!({"persona": persona, "story": story, "existing": existing}),
            )? {
                let (persona, story) = (
                    Some(persona.name.clone()),
                    story.map(|story| story.name().to_owned()),
                );
                let input = fields.remove("input");
                if self
                    .content
                    .inputs
                    .iter()
                    .chain(&made)
                    .all(|other| other.input != input)
                {
                    made.push(
                        Input {
                            input,
                            persona,
                            story,
                            ..Input::default()
                        }
                        .identified(&mut taken),
                    );
                }
            }
        }
        Ok(made)
    }

    /// Another wording, to which the same answer is right.
    pub fn rewrite(&self, input: &Input) -> Result<String> {
        let task = "`input` is too like another test. Ask for the same thing in quite different words, so that the right answer stays the same.";
        let material = json!({"input": input.input, "persona": self.content.personas.iter().find(|it| Some(&it.name) == input.persona.as_ref())});
        Ok(self
            .list(task, ("inputs", &["input"]), 1, material)?
            .remove(0)
            .remove("input")
            .unwrap_or_default())
    }
}

fn story_of(persona: &Persona) -> Option<&str> {
    persona.traits.get("story")?.as_str()
}
