//! The statements and functions of production code that a change wrote.

use std::collections::{BTreeSet, HashMap};

use super::relaxed_checks::raises_less;
use crate::analysis::file_roles::{is_lock_file, is_manifest, is_source_file};
use crate::analysis::guard::suspicions::is_equality;
use crate::analysis::guard::{Comparison, FileChange, Finding, Rule, SuiteLayout, When};
use crate::analysis::languages::rewriting::{Definition, Program, Statement};
use crate::base::types::text;

pub struct ChangedFile<'a> {
    pub change: &'a FileChange,
    pub now: Program<'a>,
    pub earlier: Program<'a>,
    pub added_lines: BTreeSet<u32>,
}

pub struct ChangedStatement<'a> {
    pub file: &'a ChangedFile<'a>,
    pub statement: Statement<'a>,
}

pub struct ChangedFunction<'a> {
    pub file: &'a ChangedFile<'a>,
    pub now: Definition<'a>,
    /// `None` for a new one.
    pub earlier: Option<Definition<'a>>,
}

/// Each list is in the order of the files and of their text.
pub struct ChangedCode<'a> {
    pub files: &'a [ChangedFile<'a>],
    pub statements: Vec<ChangedStatement<'a>>,
    pub functions: Vec<ChangedFunction<'a>>,
}

impl<'a> ChangedFile<'a> {
    /// Also returns a note for each kind of changed production file that is passed over.
    pub fn all_of(comparison: Comparison<'a>) -> (Vec<Self>, Vec<String>) {
        let mut files = Vec::new();
        let mut unparsed = Vec::new();
        let mut foreign = Vec::new();
        for change in comparison.changes {
            let path = &change.path;
            let is_code = is_source_file(path) && !is_manifest(path) && !is_lock_file(path);
            if !change.touches_production_code() || !is_code {
                continue;
            }
            let is_tested = |suite| may_test(suite, change);
            match Self::of(change) {
                _ if change.after.is_none() => files.extend(Self::of(change)),
                None => unparsed.push(&change.path),
                Some(_) if !comparison.suites.iter().any(is_tested) => foreign.push(&change.path),
                Some(file) => files.push(file),
            }
        }
        let reasons = [
            (unparsed, "no parser reads it"),
            (foreign, "no suite is in its language"),
        ];
        let notes = reasons.into_iter().filter(|(paths, _)| !paths.is_empty());
        let notes = notes.map(|(paths, reason)| {
            format!(
                "whether tests run and hold {}: {reason}",
                text::some_of(&paths, 2)
            )
        });
        (files, notes.collect())
    }

    fn of(change: &'a FileChange) -> Option<Self> {
        Some(Self {
            now: Program::parse(&change.path, change.text(When::After))?,
            earlier: Program::parse(&change.path, change.text(When::Before))?,
            added_lines: change.added_lines(),
            change,
        })
    }

    pub fn finding(&self, rule: Rule, line: u32, message: String) -> Finding {
        Finding {
            line: Some(line),
            ..Finding::new(rule, message).in_change(self.change)
        }
    }
}

pub fn may_test(suite: &SuiteLayout, change: &FileChange) -> bool {
    let languages = suite.id_scheme.language().zip(change.language());
    languages.is_none_or(|(own, other)| own.name() == other.name())
}

impl<'a> ChangedCode<'a> {
    pub fn of(files: &'a [ChangedFile<'a>]) -> Self {
        Self {
            files,
            statements: changed_statements(files),
            functions: files.iter().flat_map(changed_functions).collect(),
        }
    }
}

/// A statement that was only moved, indented or laid out anew has not changed.
fn changed_statements<'a>(files: &'a [ChangedFile<'a>]) -> Vec<ChangedStatement<'a>> {
    let mut unmatched: HashMap<String, usize> = HashMap::new();
    for old in files.iter().flat_map(|file| file.earlier.statements()) {
        *unmatched.entry(old.spelling).or_default() += 1;
    }
    let mut was_there = |statement: &Statement| {
        let left = unmatched
            .get_mut(&statement.spelling)
            .filter(|left| **left > 0);
        left.map(|left| *left -= 1).is_some()
    };
    let mut on_added_lines = Vec::new();
    for file in files {
        for statement in file.now.statements() {
            if statement.lines.is_disjoint(&file.added_lines) {
                was_there(&statement);
            } else {
                on_added_lines.push(ChangedStatement { file, statement });
            }
        }
    }
    on_added_lines.retain(|new| !was_there(&new.statement) && new.statement.takes_a_probe());
    on_added_lines
}

fn changed_functions<'a>(file: &'a ChangedFile<'a>) -> Vec<ChangedFunction<'a>> {
    let mut before = file.earlier.functions();
    let mut changed = Vec::new();
    for now in file.now.functions() {
        let place = before.iter().position(|old| old.is_namesake_of(&now));
        let earlier = place.map(|place| before.remove(place));
        if earlier
            .as_ref()
            .is_none_or(|old| old.spelling != now.spelling)
        {
            changed.push(ChangedFunction { file, now, earlier });
        }
    }
    changed
}

/// Whether an experiment would ask which tests were red on the base.
pub fn may_hide_a_fault(changes: &[FileChange]) -> bool {
    let production = changes
        .iter()
        .filter(|change| change.touches_production_code());
    let files: Vec<_> = production.filter_map(ChangedFile::of).collect();
    let code = ChangedCode::of(&files);
    let mut statements = code.statements.iter().map(|changed| &changed.statement);
    statements.any(|statement| statement.gives_up_on_an_error() || statement.has_a_fallback())
        || code
            .functions
            .iter()
            .any(|function| is_equality(&function.now.name) || raises_less(function))
}
