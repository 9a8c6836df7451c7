//! Gives the earlier tests the names that production code has now, so that a rename is no change.
//!
//! A word that the tests replaced by another is a rename only if production code lost a definition of
//! the first and gained one of the second. So `ValueError` for `TypeError` is none, nor is a call of a
//! new function beside the old one. Only the places that the change itself edited are rewritten, and
//! text in quotes only where it names code: an expected value stays what it was.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Match, Regex};
use similar::{Algorithm, DiffOp, capture_diff_slices};
use tracing::debug;

use super::file_change::Renames;
use super::{FileChange, Version, When};
use crate::analysis::file_roles::{Role, module_name};
use crate::analysis::languages::{ItemKind, Outline};
use crate::base::types::text::pattern;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"\w+|\S"));
static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#""[^"\n]*"|'[^'\n]*'|`[^`\n]*`"#));
static IMPORT_PATH: LazyLock<Regex> = LazyLock::new(|| pattern(r"^.[\w@.-]*[./][\w./-]*\w.$"));
static NAMES_CODE_IN_TEXT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)patch|mock|spy|stub|attr"));
static CHECKS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)assert|expect|want"));
/// What stands before the name of a test, or of its class or module.
const DECLARING_WORDS: &[&str] = &["class", "def", "fn", "func", "mod", "void"];
/// Larger files would take too long to compare word by word.
const MAX_TOKENS: usize = 100_000;

/// What the change did to the names that production code defines.
#[derive(Default)]
pub(super) struct Definitions<'a> {
    pub lost: BTreeSet<&'a str>,
    gained: BTreeSet<&'a str>,
    /// Each definition that moved, with the modules from which and to which it did.
    moves: Vec<[&'a str; 3]>,
}

impl<'a> Definitions<'a> {
    pub fn of(changes: &'a [FileChange]) -> Self {
        let mut definitions = Self::default();
        let mut totals: BTreeMap<&str, i64> = BTreeMap::new();
        let mut left = Vec::new();
        let mut entered = BTreeMap::new();
        for change in changes.iter().filter(|change| change.role == Role::Product) {
            for (name, gain) in gains(change) {
                *totals.entry(name).or_default() += gain;
                if gain < 0 {
                    left.push((name, module_name(&change.path)));
                } else if gain > 0 {
                    entered.insert(name, module_name(&change.path));
                }
            }
        }
        for (name, gain) in totals {
            if gain < 0 {
                definitions.lost.insert(name);
            } else if gain > 0 {
                definitions.gained.insert(name);
            }
        }
        for (name, from) in left {
            definitions
                .moves
                .extend(entered.get(name).map(|to| [name, from, *to]));
        }
        definitions
    }

    fn may_rename(&self, old: &str, new: &str) -> bool {
        self.lost.contains(old) && self.gained.contains(new)
            || self
                .moves
                .iter()
                .any(|[_, from, to]| (*from, *to) == (old, new))
    }

    /// Whether the words before a moved definition's name only gained its new module or lost its old one.
    fn is_requalified(&self, name: &str, old: &[&str], new: &[&str]) -> bool {
        let is_module = |words: &[&str], module| matches!(words, [first, "."] | [first, ":", ":"] if *first == module);
        self.moves.iter().any(|&[moved, from, to]| {
            moved == name
                && (old.is_empty() && is_module(new, to) || new.is_empty() && is_module(old, from))
        })
    }
}

/// How many more definitions of each name a file has. A file defines the parts of its own path.
fn gains(change: &FileChange) -> BTreeMap<&str, i64> {
    let mut gains = BTreeMap::new();
    for (when, sign) in [(When::Before, -1), (When::After, 1)] {
        if let Some(outline) = change.outline(when) {
            let folders = change.path.parts().rev().skip(1);
            let defined = outline.production.definitions.iter().map(String::as_str);
            for name in defined.chain(folders).chain([module_name(&change.path)]) {
                *gains.entry(name).or_default() += sign;
            }
        }
    }
    gains
}

/// Rewrites the earlier version of each file whose tests followed a rename.
pub fn follow(changes: &mut [FileChange]) {
    let definitions = Definitions::of(changes);
    if definitions.lost.is_empty() && definitions.moves.is_empty() {
        return;
    }
    let texts: Vec<_> = changes
        .iter()
        .map(|change| renamed_text(change, changes, &definitions))
        .collect();
    for (change, text) in changes.iter_mut().zip(texts) {
        if let (Some((text, earlier_names)), Some(as_written)) = (text, change.before.clone()) {
            change.before = Some(Version::parse(&change.path, change.role, Some(text)));
            change.renames = Some(Renames {
                as_written,
                earlier_names,
            });
        }
    }
}

/// The earlier text in today's names, and each earlier name by the present one.
fn renamed_text(
    change: &FileChange,
    changes: &[FileChange],
    definitions: &Definitions,
) -> Option<(String, BTreeMap<String, String>)> {
    let outline = change
        .outline(When::Before)
        .filter(|_| change.touches_tests())?;
    let before = change.text(When::Before);
    let old_tokens: Vec<_> = TOKEN.find_iter(before).collect();
    let old_words: Vec<_> = old_tokens.iter().map(Match::as_str).collect();
    let after = successor(change, changes)?.text(When::After);
    let new_words: Vec<_> = TOKEN.find_iter(after).map(|token| token.as_str()).collect();
    if old_words.len() > MAX_TOKENS {
        return None;
    }
    let mut edits = capture_diff_slices(Algorithm::Myers, &old_words, &new_words);
    edits.retain(|edit| !matches!(edit, DiffOp::Equal { .. }));
    let renames = renames_in(&edits, &old_words, &new_words, definitions);
    let mut text = before.to_owned();
    // From the end, so that the places of the remaining words stay true.
    for edit in edits.iter().rev() {
        let Some(first) = old_tokens.get(edit.old_range().start) else {
            continue;
        };
        let is_test_code = |token| change.role.is_for_tests() || is_in_inline_tests(outline, token);
        let [old, new] = [&old_words[edit.old_range()], &new_words[edit.new_range()]];
        if let Some(name) = old_tokens.get(edit.old_range().end)
            && is_test_code(name)
            && definitions.is_requalified(name.as_str(), old, new)
        {
            text.replace_range(first.start()..name.start(), &new.concat());
            continue;
        }
        for at in edit.old_range().rev() {
            let token = &old_tokens[at];
            if let Some(new) = renames.get(token.as_str())
                && is_test_code(token)
                && !is_a_value(before, token)
                && !names_a_test(outline, &old_words[..=at])
            {
                text.replace_range(token.range(), new);
            }
        }
    }
    debug!(path = %change.path, ?renames, "the renames that its tests followed");
    let earlier_names = renames
        .iter()
        .map(|(old, new)| ((*new).to_owned(), (*old).to_owned()));
    (text != before).then(|| (text, earlier_names.collect()))
}

/// A present test's source in the names that the code had.
pub(super) fn undo(source: &str, renames: &Renames) -> String {
    let earlier_name = |word: &Captures| {
        renames
            .earlier_names
            .get(&word[0])
            .map_or(&word[0], String::as_str)
            .to_owned()
    };
    TOKEN.replace_all(source, earlier_name).into_owned()
}

/// The file itself, or for one that is gone, the new file that has most of its lines.
fn successor<'a>(change: &'a FileChange, changes: &'a [FileChange]) -> Option<&'a FileChange> {
    if change.after.is_some() {
        return Some(change);
    }
    let lines: BTreeSet<_> = change.text(When::Before).lines().collect();
    changes
        .iter()
        .filter(|other| other.before.is_none() && other.role == change.role)
        .max_by_key(|other| {
            other
                .text(When::After)
                .lines()
                .filter(|line| lines.contains(line))
                .count()
        })
}

/// Each renamed word, with the word that most often took its place.
fn renames_in<'t>(
    edits: &[DiffOp],
    old_words: &[&'t str],
    new_words: &[&'t str],
    definitions: &Definitions,
) -> BTreeMap<&'t str, &'t str> {
    let mut votes: BTreeMap<(&str, &str), usize> = BTreeMap::new();
    for edit in edits {
        let mut candidates = new_words[edit.new_range()].to_vec();
        for old in &old_words[edit.old_range()] {
            if let Some(at) = candidates
                .iter()
                .position(|new| definitions.may_rename(old, new))
            {
                *votes.entry((old, candidates.remove(at))).or_default() += 1;
            }
        }
    }
    let mut pairs = Vec::from_iter(votes);
    pairs.sort_by_key(|(_, votes)| *votes);
    pairs.into_iter().map(|(pair, _)| pair).collect()
}

fn is_in_inline_tests(outline: &Outline, token: &Match) -> bool {
    let doctests = outline
        .items
        .iter()
        .filter(|item| item.kind == ItemKind::Doctest);
    let inline = outline.inline_tests.iter().map(|tests| &tests.bytes);
    let mut places = inline.chain(doctests.map(|doctest| &doctest.bytes));
    places.any(|bytes| bytes.contains(&token.start()))
}

/// Whether a word is in quotes that name no code, as those of an import or a mock do.
fn is_a_value(text: &str, token: &Match) -> bool {
    let Range { start, end } = line_around(text, token);
    let line = &text[start..end];
    let mut quotes = QUOTED.find_iter(line);
    let Some(quoted) = quotes.find(|quoted| quoted.range().contains(&(token.start() - start)))
    else {
        return false;
    };
    CHECKS.is_match(line)
        || !(IMPORT_PATH.is_match(quoted.as_str()) || NAMES_CODE_IN_TEXT.is_match(line))
}

fn line_around(text: &str, token: &Match) -> Range<usize> {
    let start = text[..token.start()]
        .rfind('\n')
        .map_or(0, |newline| newline + 1);
    let length = text[start..].find('\n').unwrap_or(text.len() - start);
    start..start + length
}

/// Whether the last of `words` declares a test, whose earlier id must still find it.
fn names_a_test(outline: &Outline, words: &[&str]) -> bool {
    let [.., previous, word] = words else {
        return false;
    };
    DECLARING_WORDS.contains(previous)
        && outline
            .tests()
            .any(|test| test.name.split("::").any(|part| part == *word))
}
