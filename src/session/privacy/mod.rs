//! Screens text that is about to be stored in files meant for commits.
//! It is a second line of defence: it knows shapes and phrases, and understands nothing.

mod circumstances;
mod contact;
mod credentials;
mod identity;
mod paths;
mod secret_values;
mod vocabulary;
mod words;

use std::sync::LazyLock;

use regex::bytes::{Captures, Regex, RegexBuilder};

use crate::model::{Problem, Result};
use crate::workspace::config::{PrivacyConfig, bad_key};

/// What to log in place of a detail that may not be stored.
pub const WITHHELD: &str = "private-session-detail-withheld";

struct Rule {
    name: &'static str,
    pattern: Regex,
    /// Tells a real hit from a look-alike, given the match and the whole text.
    confirm: fn(&Hit) -> bool,
}

impl Rule {
    /// Patterns are in verbose syntax and ASCII, which keeps them quick to compile.
    fn new(name: &'static str, pattern: &str, confirm: fn(&Hit) -> bool) -> Self {
        Self {
            name,
            pattern: pattern_of(pattern),
            confirm,
        }
    }

    fn always(name: &'static str, pattern: &str) -> Self {
        Self::new(name, pattern, |_| true)
    }
}

fn pattern_of(pattern: &str) -> Regex {
    RegexBuilder::new(pattern)
        .unicode(false)
        .ignore_whitespace(true)
        .build()
        .expect("the pattern is valid")
}

struct Hit<'a> {
    text: &'a str,
    captures: Captures<'a>,
}

impl Hit<'_> {
    fn range(&self) -> std::ops::Range<usize> {
        self.captures.get_match().range()
    }

    fn whole(&self) -> &str {
        self.text.get(self.range()).unwrap_or_default()
    }

    fn part(&self, name: &str) -> &str {
        self.captures
            .name(name)
            .and_then(|part| self.text.get(part.range()))
            .unwrap_or_default()
    }

    fn before(&self) -> &str {
        self.text.get(..self.range().start).unwrap_or_default()
    }

    fn after(&self) -> &str {
        self.text.get(self.range().end..).unwrap_or_default()
    }
}

static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    [
        credentials::rules(),
        paths::rules(),
        contact::rules(),
        identity::rules(),
        circumstances::rules(),
    ]
    .into_iter()
    .flatten()
    .collect()
});

/// The built-in rules, with a project's own patterns and exceptions.
#[derive(Default)]
pub struct Screen {
    patterns: Vec<regex::Regex>,
    exceptions: Vec<regex::Regex>,
}

impl Screen {
    pub fn new(config: &PrivacyConfig) -> Result<Self> {
        let compile = |key: &str, patterns: &[String]| -> Result<Vec<_>> {
            let refuse = |error| {
                bad_key(
                    key,
                    &format!("has an invalid regular expression:\n{error}"),
                    "Correct it.",
                )
            };
            patterns
                .iter()
                .map(|pattern| regex::Regex::new(pattern).map_err(refuse))
                .collect()
        };
        Ok(Self {
            patterns: compile("privacy.patterns", &config.patterns)?,
            exceptions: compile("privacy.exceptions", &config.exceptions)?,
        })
    }

    /// The name of the first rule that `text` breaks. An exception excuses only what it matches.
    pub fn broken_rule(&self, text: &str) -> Option<&'static str> {
        let excused = self
            .exceptions
            .iter()
            .fold(text.to_owned(), |text, exception| {
                exception.replace_all(&text, "…").into_owned()
            });
        let text = excused.as_str();
        let breaks = |rule: &&Rule| {
            rule.pattern
                .captures_iter(text.as_bytes())
                .any(|captures| (rule.confirm)(&Hit { text, captures }))
        };
        let own = || {
            self.patterns
                .iter()
                .any(|pattern| pattern.is_match(text))
                .then_some("project-pattern")
        };
        let known =
            || (crate::model::Secrets::own().mask(text) != text).then_some("secret-variable");
        RULES
            .iter()
            .find(breaks)
            .map(|rule| rule.name)
            .or_else(own)
            .or_else(known)
    }

    pub fn check(&self, field: &str, text: &str) -> Result<()> {
        self.broken_rule(text)
            .map_or(Ok(()), |rule| Err(rejection(field, rule)))
    }
}

/// Names the field and the rule, and never repeats the text.
pub fn rejection(field: &str, rule: &str) -> Problem {
    Problem::new(
        "testing-session-privacy-rejected",
        format!("`{field}` breaks the rule `{rule}`, so nothing was stored"),
        format!(
            "Call again without the detail, and with paths from the repository's root. To record that there is such a detail, write `{WITHHELD}` in its place."
        ),
    )
}

fn has_digit(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_digit())
}

fn has_letter(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_alphabetic())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Fills in the set's placeholders, which keep token-shaped strings out of the repository.
    fn expand(text: &str, random: &mut fastrand::Rng) -> String {
        let placeholder =
            regex::Regex::new(r"\{(alnum|upper|hex|digits|base64|base64url):([0-9]+)\}").unwrap();
        let alnum: String = ('0'..='9').chain('A'..='Z').chain('a'..='z').collect();
        let filled = placeholder.replace_all(text, |found: &regex::Captures| {
            let alphabet = match &found[1] {
                "digits" => alnum[..10].to_owned(),
                "hex" => alnum[..16].to_lowercase(),
                "upper" => alnum[..36].to_owned(),
                "base64" => format!("{alnum}+/"),
                "base64url" => format!("{alnum}-_"),
                _ => alnum.clone(),
            };
            (0..found[2].parse().unwrap())
                .map(|_| alphabet.as_bytes()[random.usize(..alphabet.len())] as char)
                .collect::<String>()
        });
        filled.replace("{}", "")
    }

    /// The percentages caught and falsely refused.
    fn rates(set: &str, show_mistakes: bool) -> (f64, f64) {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut refused, mut total) = ([0.0; 2], [0.0; 2]);
        for line in set.lines() {
            let example: serde_json::Value = serde_json::from_str(line).unwrap();
            let is_sensitive = example["label"] == "sensitive";
            let rule = Screen::default()
                .broken_rule(&expand(example["text"].as_str().unwrap(), &mut random));
            total[usize::from(is_sensitive)] += 1.0;
            refused[usize::from(is_sensitive)] += f64::from(rule.is_some());
            if show_mistakes && rule.is_some() != is_sensitive {
                println!("{rule:?}: {line}");
            }
        }
        println!(
            "caught {} of {}; false alarms {} of {}",
            refused[1], total[1], refused[0], total[0]
        );
        (100.0 * refused[1] / total[1], 100.0 * refused[0] / total[0])
    }

    #[test]
    fn the_development_set_meets_the_targets() {
        let (caught, false_alarms) = rates(
            include_str!("../../../tests/data/privacy/development.jsonl"),
            true,
        );
        assert!(caught >= 90.0 && false_alarms <= 3.0);
    }

    #[test]
    fn the_held_out_rates_do_not_get_worse() {
        let (caught, false_alarms) = rates(
            include_str!("../../../tests/data/privacy/held-out.jsonl"),
            false,
        );
        assert!(caught >= 90.0 && false_alarms <= 3.1);
    }
}
