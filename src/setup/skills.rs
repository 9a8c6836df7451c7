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
    SKILLS.dirs().flat_map(Dir::files).filter_map(|file| {
        let text = file.contents_utf8()?;
        let (front, body) = text.split_once("\n---\n")?;
        let field = |key| front.lines().find_map(|line| line.strip_prefix(key));
        Some(Skill {
            name: field("name: ")?,
            description: field("description: ")?,
            text,
            body: body.trim_start(),
        })
    })
}
