//! The privacy screen, for text that is about to be stored in files meant for commits.
//!
//! A rule has two stages. Its pattern finds candidates, and is loose on purpose. Its `confirm`
//! function then reads the words around each hit, to tell a real detail from a look-alike: a git
//! remote from an email address, a fixture's patient from a real one, a `reserved` example
//! from someone's card. The built-in rules are tried
//! in order, then the project's own patterns, then the values of the server's secret variables. The
//! first that is broken refuses the text. What a project's exceptions match is blanked out
//! beforehand.
//!
//! It is a second line of defence: it knows shapes and phrases, and understands nothing. The tests
//! below measure it on the labelled sets in tests/data/privacy, so run them after any change to a
//! rule.

mod circumstances;
mod contact;
mod credentials;
mod identity;
mod paths;
mod reserved;
mod secret_values;
mod vocabulary;
mod words;

use std::sync::LazyLock;

use regex::bytes::{Captures, Regex, RegexBuilder};

use crate::base::types::{Problem, ProblemCode, Result, Secrets};
use crate::base::workspace::config::{PrivacyConfig, bad_key};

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

    fn is_broken_by(&self, text: &str) -> bool {
        self.pattern
            .captures_iter(text.as_bytes())
            .any(|captures| (self.confirm)(&Hit { text, captures }))
    }

    /// A rule whose pattern needs no confirming.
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

/// One match of a rule's pattern, with the text around it.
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

    /// A named group of the pattern. Empty when it took no part in the match.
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
        Ok(Self {
            patterns: compile("privacy.patterns", &config.patterns)?,
            exceptions: compile("privacy.exceptions", &config.exceptions)?,
        })
    }

    /// The name of the first rule that `text` breaks. An exception excuses only what it matches.
    pub fn broken_rule(&self, text: &str) -> Option<&'static str> {
        let mut text = text.to_owned();
        for exception in &self.exceptions {
            text = exception.replace_all(&text, "…").into_owned();
        }
        if let Some(rule) = RULES.iter().find(|rule| rule.is_broken_by(&text)) {
            // The pattern tells rules of one name apart. The text is private, and is not logged.
            tracing::debug!(
                rule = rule.name,
                pattern = rule.pattern.as_str(),
                "a privacy rule fired"
            );
            Some(rule.name)
        } else if self.patterns.iter().any(|pattern| pattern.is_match(&text)) {
            Some("project-pattern")
        } else if Secrets::own().mask(&text) != text {
            Some("secret-variable")
        } else {
            None
        }
    }

    pub fn check(&self, field: &str, text: &str) -> Result<()> {
        self.broken_rule(text)
            .map_or(Ok(()), |rule| Err(rejection(field, rule)))
    }
}

/// The regular expressions under a key of the project's config.
fn compile(key: &str, patterns: &[String]) -> Result<Vec<regex::Regex>> {
    patterns
        .iter()
        .map(|pattern| {
            regex::Regex::new(pattern).map_err(|error| {
                let cause = format!("has an invalid regular expression:\n{error}");
                bad_key(key, &cause, "Correct it.")
            })
        })
        .collect()
}

/// Names the field and the rule, and never repeats the text.
pub fn rejection(field: &str, rule: &str) -> Problem {
    Problem::new(
        ProblemCode::TestingSessionPrivacyRejected,
        format!("`{field}` breaks the rule `{rule}`, so nothing was stored"),
        format!(
            "Call again with `{WITHHELD}` in its place. Paths from the repository's root pass, and so does \
            reserved test data, such as test@example.com."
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
        // Counts of the harmless examples, then of the sensitive ones.
        let mut refused = [0.0; 2];
        let mut total = [0.0; 2];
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
            include_str!("../../../../tests/data/privacy/development.jsonl"),
            true,
        );
        assert!(caught >= 90.0 && false_alarms <= 3.0);
    }

    #[test]
    fn the_held_out_rates_do_not_get_worse() {
        let (caught, false_alarms) = rates(
            include_str!("../../../../tests/data/privacy/held-out.jsonl"),
            false,
        );
        assert!(caught >= 90.0 && false_alarms <= 3.1);
    }
}
