//! Splits shell scripts, as far as it takes to see which programs they start.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::types::text::pattern;

/// `$(command)`, `<(command)` or a command in backticks, with no other inside it.
static SUBSTITUTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"[$<]\(([^()]*)\)|`([^`]*)`"));
static COMMENT_LINE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\s*#.*$| #\s[^'\x22\n]*$"));
/// What ties one line of a script to another.
static CONTROL_FLOW: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?m)(^|[;&])\s*((if|for|while|case|function|trap)\s|[({]|\w+=(\$\(.*\)|\S*|\x22.*\x22)\s*($|;|&&))|<<",
    )
});

/// Without comments, and with each continued line joined to the next.
pub fn tidied(script: &str) -> String {
    let joined = script.replace("\\\n", " ");
    COMMENT_LINE.replace_all(&joined, "").trim().to_owned()
}

/// Each simple command.
pub fn commands(script: &str) -> Vec<&str> {
    split(script, &['&', '|', ';', '\n', '(', ')'])
}

/// The parts that can run each by itself. A pipeline stays whole, and so does a script with control flow.
pub fn statements(script: &str) -> Vec<&str> {
    match CONTROL_FLOW.is_match(script) {
        true => vec![script],
        false => split(script, &['&', ';', '\n']),
    }
}

pub fn substitutions(command: &str) -> impl Iterator<Item = &str> {
    let found = SUBSTITUTION.captures_iter(command);
    found.filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()))
}

pub fn words(command: &str) -> Vec<String> {
    let plain = || command.split_whitespace().map(str::to_owned).collect();
    shlex::split(command).unwrap_or_else(plain)
}

/// The program and the arguments that do what a statement does.
pub fn as_argv(statement: &str) -> Vec<String> {
    let needs_a_shell = statement.contains([
        '|', '<', '>', '$', '*', '?', '`', '(', '{', '~', '!', ';', '&', '\n',
    ]);
    let mut argv = words(statement);
    if needs_a_shell {
        argv = Vec::from(["bash", "-eo", "pipefail", "-c", statement].map(str::to_owned));
    } else if argv.first().is_some_and(|word| word.contains('=')) {
        argv.insert(0, "env".to_owned());
    }
    argv
}

/// Quoted text is not split, nor is `2>&1` or `$(command)`.
fn split<'a>(script: &'a str, separators: &[char]) -> Vec<&'a str> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut closer = None;
    let mut previous = ' ';
    let mut inner_brackets = 0;
    for (index, character) in script.char_indices() {
        match (closer, character) {
            _ if previous == '\\' => {}
            (Some(')'), '(') => inner_brackets += 1,
            (Some(')'), ')') if inner_brackets > 0 => inner_brackets -= 1,
            (Some(awaited), _) => closer = closer.filter(|_| awaited != character),
            (None, '\'' | '"' | '`') => closer = Some(character),
            (None, '(') if matches!(previous, '$' | '<') => closer = Some(')'),
            (None, '&') if previous == '>' => {}
            (None, _) if separators.contains(&character) => {
                parts.push(script[start..index].trim());
                start = index + 1;
            }
            _ => {}
        }
        previous = character;
    }
    parts.push(script[start..].trim());
    parts.retain(|part| !part.is_empty());
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pipeline_and_a_script_with_control_flow_stay_whole() {
        assert_eq!(statements("a && b | c\nd 'x;y'"), ["a", "b | c", "d 'x;y'"]);
        for script in [
            "if a; then\n b\nfi",
            "out=$(a)\ntest -z \"$out\"",
            "(cd x && a)",
        ] {
            assert_eq!(statements(script), [script]);
        }
    }
}
