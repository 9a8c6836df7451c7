//! The `chat` agent: one answer of a model, which has the skill as its instructions and no tools.

use std::path::Path;

use serde_json::json;

use super::agents::{AgentOutput, SKILL_TOOL, is_its_own_limit};
use crate::base::process::Stop;
use crate::base::types::{Result, text};
use crate::base::workspace::FileSet;
use crate::engine::contracts::ToolCall;
use crate::engine::llm::Model;
use crate::loops::optimize::MAX_SKILL_BYTES;
use crate::loops::optimize::pack::Task;
use crate::loops::optimize::scores::Usage;
use crate::loops::optimize::skill::{self, SkillText};

const LOAD: &str = "LOAD";

pub fn run(model: &Model, task: &Task, skills: &[&Path], stop: &Stop) -> Result<AgentOutput> {
    let system = match task.is_a_trigger_query() {
        true => offer(skills),
        false => instructions(skills)?,
    };
    let mut output = AgentOutput::default();
    match model.chat(&system, &message(task)?, stop) {
        Ok(completion) => {
            output.usage = Usage {
                cost_usd: completion.cost_usd,
                tokens: completion.tokens,
            };
            output.is_cut_off = completion.is_cut_off;
            output.transcript.clone_from(&completion.text);
            output.answer = completion.text;
        }
        Err(cause) if is_its_own_limit(&cause.as_str().into()) => {
            output.is_cut_off = true;
            output.transcript = cause;
        }
        Err(cause) => output.fault = Some(cause),
    }
    if task.is_a_trigger_query() {
        output.tool_calls.extend(skill_asked_for(&output.answer));
    }
    Ok(output)
}

/// The model can open no file, so it gets each SKILL.md with the Markdown files that this names.
fn instructions(skills: &[&Path]) -> Result<String> {
    let mut parts = Vec::new();
    for folder in skills {
        let mut files = FileSet::read(folder, MAX_SKILL_BYTES)?.0;
        let main = files.remove(skill::SKILL_FILE);
        let body = main.map(|file| SkillText::of(&file.data).body);
        // A skill that is one file may have any name.
        let is_named = |name: &str| body.as_ref().is_none_or(|body| body.contains(name));
        files.retain(|name, _| name.ends_with(".md") && is_named(name));
        parts.extend(body);
        parts.extend(files.iter().map(|(name, file)| enclosed(name, &file.data)));
    }
    Ok(parts.join("\n\n"))
}

fn message(task: &Task) -> Result<String> {
    let mut parts = vec![task.instruction()?];
    let files = task.eval.iter().flat_map(|eval| &eval.files.0);
    parts.extend(files.map(|(name, file)| enclosed(name, &file.data)));
    Ok(parts.join("\n\n"))
}

fn enclosed(name: &str, content: &[u8]) -> String {
    let block = text::code_block("", &text::decode_file(content));
    format!("{name}:\n{block}")
}

/// As a coding client does, it shows only each skill's name and description.
fn offer(skills: &[&Path]) -> String {
    let mut lines = vec!["You are an assistant that can load these skills:".to_owned()];
    for folder in skills {
        let fields = SkillText::in_folder(folder).fields().unwrap_or_default();
        let name = skill::names_of(folder).pop().unwrap_or_default();
        lines.push(format!(
            "- {name}: {}",
            fields.description.unwrap_or_default()
        ));
    }
    lines.push(format!(
        "If one of them is meant for the user's request, answer only `{LOAD} ` and its name. \
        Otherwise answer only `NONE`."
    ));
    lines.join("\n")
}

fn skill_asked_for(answer: &str) -> Option<ToolCall> {
    let (_, rest) = answer.rsplit("</think>").next()?.split_once(LOAD)?;
    let name = rest
        .lines()
        .next()?
        .trim_matches(|c: char| !c.is_alphanumeric());
    Some(ToolCall {
        name: SKILL_TOOL.to_owned(),
        arguments: json!({"skill": name}),
    })
}
