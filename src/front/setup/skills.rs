//! The bundled skills.

use include_dir::{Dir, include_dir};

static SKILLS: Dir = include_dir!("$CARGO_MANIFEST_DIR/skills");

pub struct Skill {
    pub name: &'static str,
    pub description: &'static str,
    /// Its whole SKILL.md.
    pub text: &'static str,
    /// The same without its front matter.
    pub body: &'static str,
}

pub fn all() -> impl Iterator<Item = Skill> {
    SKILLS
        .dirs()
        .flat_map(Dir::files)
        .filter_map(|file| parse(file.contents_utf8()?))
}

fn parse(text: &'static str) -> Option<Skill> {
    let (front_matter, body) = text.split_once("\n---\n")?;
    Some(Skill {
        name: field(front_matter, "name")?,
        description: field(front_matter, "description")?,
        text,
        body: body.trim_start(),
    })
}

fn field(front_matter: &'static str, key: &str) -> Option<&'static str> {
    front_matter
        .lines()
        .find_map(|line| line.strip_prefix(key)?.strip_prefix(": "))
}
