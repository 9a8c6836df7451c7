//! The bundled skills as prompts, as resources, and as the skills extension has them.

use rmcp::ErrorData;
use rmcp::model::{
    GetPromptResult, Prompt, PromptMessage, ReadResourceResult, Resource, ResourceContents, Role,
    Skill, SkillFrontmatter, SkillResource, SkillResources,
};

use crate::base::types::text;
use crate::front::setup::skills::{self, Skill as Bundled};

const MARKDOWN: &str = "text/markdown";

fn uri(skill: &Bundled) -> String {
    format!("skill://{}/SKILL.md", skill.name)
}

fn find(name_or_uri: &str) -> Result<Bundled, ErrorData> {
    skills::all()
        .find(|skill| skill.name == name_or_uri || uri(skill) == name_or_uri)
        .ok_or_else(|| {
            let names: Vec<_> = skills::all().map(|skill| skill.name).collect();
            let message = format!(
                "unknown-skill: `{}`. The skills are: {}.",
                text::clip(name_or_uri, 80),
                names.join(", ")
            );
            ErrorData::invalid_params(message, None)
        })
}

pub fn prompts() -> Vec<Prompt> {
    skills::all()
        .map(|skill| Prompt::new(skill.name, Some(skill.description), None))
        .collect()
}

pub fn prompt(name: &str) -> Result<GetPromptResult, ErrorData> {
    Ok(GetPromptResult::new(vec![PromptMessage::new_text(
        Role::User,
        find(name)?.body,
    )]))
}

pub fn resources() -> Vec<Resource> {
    skills::all().map(as_resource).collect()
}

fn as_resource(skill: Bundled) -> Resource {
    Resource::new(uri(&skill), skill.name)
        .with_description(skill.description)
        .with_mime_type(MARKDOWN)
}

pub fn resource(wanted: &str) -> Result<ReadResourceResult, ErrorData> {
    let skill = find(wanted).map_err(|error| ErrorData::resource_not_found(error.message, None))?;
    Ok(ReadResourceResult::new(vec![
        ResourceContents::text(skill.text, uri(&skill)).with_mime_type(MARKDOWN),
    ]))
}

pub fn manifests() -> Vec<Skill> {
    skills::all().map(describe).collect()
}

pub fn manifest(uri: &str) -> Result<Skill, ErrorData> {
    find(uri).map(describe)
}

fn describe(skill: Bundled) -> Skill {
    let files = vec![SkillResource::from_bytes(
        uri(&skill),
        skill.text.as_bytes(),
    )];
    Skill::new(
        uri(&skill),
        SkillFrontmatter::new(skill.name, skill.description),
        SkillResources::Files(files),
    )
}
