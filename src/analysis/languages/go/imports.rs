//! The packages that a file's text asks for.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::types::text::pattern;

/// Through these, a test can depend on source code that it does not import.
const ESCAPES: &[&str] = &["go/build", "go/parser", "os/exec", "plugin"];

static DECLARATION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^import\s*(?:\((?s:.*?)^\)|.*)"));

pub fn imports_of(text: &str) -> impl Iterator<Item = &str> {
    DECLARATION
        .find_iter(text)
        .flat_map(|found| found.as_str().split(['"', '`']).skip(1).step_by(2))
}

pub fn may_use_anything(text: &str) -> bool {
    text.contains(".go\"") || imports_of(text).any(|package| ESCAPES.contains(&package))
}
