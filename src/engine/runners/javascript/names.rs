//! Tests' names as the regular expressions by which JavaScript's runners select.
//!
//! A pattern only saves time: the results are filtered again by id. So where no sound pattern can be
//! made, there is none, and whole files run.

use std::collections::BTreeSet;

use crate::base::types::RunnerId;

/// What stands between the title of a suite and that of its test in an id.
const TITLE_SEPARATOR: &str = " > ";
/// vitest and jest match all of a test's titles, which some versions join with a space.
const EITHER_SEPARATOR: &str = "(?: | > )";
/// node gets its pattern as one argument, which Linux caps at 128 KiB.
const MAX_PATTERN_BYTES: usize = 60_000;
pub const MATCHES_NO_NAME: &str = "^$a";

/// The names to select by. `None` when whole files must run: a file's id, an unhandled error and a
/// type test have no name that a runner can select.
pub fn of_ids(ids: &[RunnerId]) -> Option<Vec<&str>> {
    let mut names = Vec::new();
    for id in ids {
        let is_a_type_test = id.container().contains("-d.");
        let mut name = id
            .name()
            .filter(|name| !is_a_type_test && !name.ends_with("(unhandled error)"))?;
        names.push(name);
        // An ending may be ours, to tell namesakes apart, or a part of the title.
        while let Some((unnumbered, _)) = name.rsplit_once(" #") {
            names.push(unnumbered);
            name = unnumbered;
        }
    }
    // A character that was not valid text is replaced in the id, and would not match.
    let are_exact = !names.iter().any(|name| name.contains('\u{fffd}'));
    (are_exact && !names.is_empty()).then_some(names)
}

/// For vitest, jest and Playwright. The name of a suite stands for its tests.
pub fn full_name_pattern(names: &[&str]) -> Option<String> {
    // vitest 1 puts a space first.
    let pattern = |name: &&str| {
        format!(
            " ?{}(?: [^]*)?",
            escaped_titles(name).join(EITHER_SEPARATOR)
        )
    };
    any_of(&names.iter().map(pattern).collect())
}

/// For node, which matches a test's own title. That may itself hold the separator, so each ending of
/// a name could be it. A subtest runs only if its parents match too.
pub fn title_pattern(names: &[&str], with_parents: bool) -> Option<String> {
    let mut patterns = BTreeSet::new();
    for name in names {
        let titles = escaped_titles(name);
        for first in 0..titles.len() {
            patterns.insert(titles[first..].join(TITLE_SEPARATOR));
        }
        if with_parents {
            patterns.extend(titles);
        }
    }
    any_of(&patterns)
}

/// `None` when the keyword may reach into the parts of an id that are no title.
pub fn keyword_pattern(keyword: &str) -> Option<String> {
    if !keyword.is_ascii() || keyword.contains([':', '>', '#']) || keyword.trim() != keyword {
        return None;
    }
    let either_case = |character: char| match character.to_ascii_lowercase() {
        lower @ 'a'..='z' => format!("[{lower}{}]", lower.to_ascii_uppercase()),
        other => escape(&other.to_string()),
    };
    Some(keyword.chars().map(either_case).collect())
}

fn escaped_titles(name: &str) -> Vec<String> {
    name.split(TITLE_SEPARATOR).map(escape).collect()
}

fn any_of(patterns: &BTreeSet<String>) -> Option<String> {
    let patterns: Vec<_> = patterns.iter().map(String::as_str).collect();
    Some(format!("^(?:{})$", patterns.join("|"))).filter(|all| all.len() <= MAX_PATTERN_BYTES)
}

fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if character.is_ascii_control() {
            escaped += &format!("\\x{:02x}", u32::from(character));
            continue;
        }
        if r"\^$.*+?()[]{}|/".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_holds_no_nul_and_fits_in_an_argument() {
        assert_eq!(
            title_pattern(&["a\0(b)"], false).unwrap(),
            r"^(?:a\x00\(b\))$"
        );
        let long: Vec<_> = (0..700).map(|row| format!("{row:0200}")).collect();
        let long: Vec<_> = long.iter().map(String::as_str).collect();
        assert_eq!(title_pattern(&long, false), None);
        assert_eq!(keyword_pattern("A.b").unwrap(), r"[aA]\.[bB]");
        assert_eq!(keyword_pattern("js::a"), None);
    }
}
