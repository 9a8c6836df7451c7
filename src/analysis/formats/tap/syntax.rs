//! The kinds of line in TAP.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::types::{Outcome, text};

/// Subtests nest no deeper. What is indented further is other output.
const MAX_INDENT: usize = 200;

static POINT: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(concat!(
        r"^(?<not>not )?ok(?:$|[ \t]+)",
        // The point's number and the dash after it are both optional.
        r"(?<number>[0-9]+\b)?[ \t]*(?<dash>-)?[ \t]*",
        r"(?<description>.*)",
    ))
});
/// As in `# SKIP no network`. A `#` after a backslash or inside a word is part of the name.
static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(r"(?:^|[^\\\w])(?<hash>#)[ \t]*(?<word>(?i:skip|todo\b)|time=[0-9])")
});

pub enum Line<'a> {
    Version,
    Plan(usize),
    Point(Point),
    BailOut(&'a str),
    YamlStart,
    ClosingBrace,
    /// `# Subtest: NAME`, which comes before a test's subtests.
    SubtestHeading,
    Comment(&'a str),
    Other,
}

pub struct Point {
    pub number: Option<usize>,
    pub has_dash: bool,
    pub name: String,
    pub outcome: Outcome,
    /// The line ends in `{`. Only a closing brace shows that this was no part of the name.
    pub opens_brace: bool,
}

pub fn is_version(line: &str) -> bool {
    line.starts_with("TAP version")
}

impl<'a> Line<'a> {
    /// The line's indent, and what follows it.
    pub fn parse(line: &'a str) -> (usize, Self) {
        let content = line.trim_start();
        let indent = line.len() - content.len();
        let parsed = match content.trim_end() {
            _ if indent > MAX_INDENT => Self::Other,
            "---" => Self::YamlStart,
            "}" => Self::ClosingBrace,
            words if words.starts_with("# Subtest") => Self::SubtestHeading,
            words if words.starts_with('#') => Self::Comment(words[1..].trim_start()),
            words if words.starts_with("Bail out!") => Self::BailOut(words),
            words if is_version(words) => Self::Version,
            words => Point::parse(words)
                .map(Self::Point)
                .or_else(|| planned_count(words).map(Self::Plan))
                .unwrap_or(Self::Other),
        };
        (indent, parsed)
    }

    pub fn is_structure(&self) -> bool {
        matches!(
            self,
            Self::Version | Self::Plan(_) | Self::Point(_) | Self::BailOut(_)
        )
    }
}

impl Point {
    fn parse(line: &str) -> Option<Self> {
        // Most lines are not points, and this is quicker than the pattern.
        let is_gos_line_for_a_package = line.starts_with("ok  \t");
        if !line.starts_with("ok") && !line.starts_with("not ok") || is_gos_line_for_a_package {
            return None;
        }
        let found = POINT.captures(line)?;
        let description = &found["description"];
        let is_ok = found.name("not").is_none();
        let mut name_end = description.len();
        let mut outcome = if is_ok { Outcome::Pass } else { Outcome::Fail };
        for directive in DIRECTIVE.captures_iter(description) {
            name_end = name_end.min(directive.name("hash")?.start());
            let word = &directive["word"];
            // TODO excuses a failure, and SKIP does not.
            if word.eq_ignore_ascii_case("todo") || is_ok && word.eq_ignore_ascii_case("skip") {
                outcome = Outcome::Skip;
            }
            if !word.starts_with("time") {
                break;
            }
        }
        Some(Self {
            number: found
                .name("number")
                .and_then(|number| number.as_str().parse().ok()),
            has_dash: found.name("dash").is_some(),
            name: description[..name_end].trim_end().to_owned(),
            outcome,
            opens_brace: description.ends_with(" {"),
        })
    }

    /// As `ok done` could, at the end of a build step.
    pub fn could_be_other_output(&self) -> bool {
        self.number.is_none() && !self.has_dash && self.outcome == Outcome::Pass
    }

    pub fn close_brace(&mut self) {
        self.opens_brace = false;
        if let Some(name) = self.name.strip_suffix(" {") {
            self.name = name.to_owned();
        }
    }
}

/// 4, for `1..4`.
fn planned_count(line: &str) -> Option<usize> {
    line.strip_prefix("1..")?
        .split([' ', '#'])
        .next()?
        .parse()
        .ok()
}
