//! Production code that looks written for the tests. These are heuristics, so each asks for a review.
//!
//! Only what is new counts. A line, branch or function that any changed file had before has merely
//! moved. What is new is searched for code that knows it is under test (`test_awareness`), for
//! equality that cannot fail (`equality`), and for branches (`special_cases`) and tables
//! (`stored_answers`) that are made of a test's own `values`.

mod equality;
mod special_cases;
mod stored_answers;
mod test_awareness;
mod values;

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashSet};

pub use equality::is_equality;
use values::words_of;
pub use values::{TestValues, is_particular, is_plain};

use super::{FileChange, Finding, Rule, When};
use crate::analysis::file_roles::Role;
use crate::analysis::languages::{Branch, Function, Literal, ProductionCode};
use crate::base::types::text;

/// Reads the tests when it is first called.
type LazyTests<'a, 't> = &'a dyn Fn() -> &'t [TestValues];

/// `test_values` is called only if some new code could be written for a test's values.
pub fn findings(
    changes: &[FileChange],
    test_values: impl FnOnce() -> Vec<TestValues>,
) -> Vec<Finding> {
    let edit = Edit::of(changes);
    let tests = LazyCell::new(test_values);
    let tests = || tests.as_slice();
    let mut findings = Vec::new();
    for file in &edit.after {
        let signs = Vec::from_iter(test_awareness::signs(&edit, file));
        let sign_lines: Vec<_> = signs.iter().filter_map(|sign| sign.line).collect();
        findings.extend(signs);
        findings.extend(test_awareness::call_counter(&edit, file));
        for function in &file.code.functions {
            if !edit.old_bodies.contains(function.body.as_str()) {
                let finding = equality::judge(&edit, file, function)
                    .or_else(|| special_cases::constant_function(&edit, file, function, &tests));
                findings.extend(finding);
            }
        }
        // A branch that asks whether it is under test has its finding already.
        let branches = file.code.branches.iter();
        let branches = branches.filter(|branch| !sign_lines.contains(&branch.line));
        for branch in branches.filter(|branch| edit.is_new(branch)) {
            findings.extend(special_cases::branch(&edit, file, branch, &tests));
        }
        for table in &file.code.tables {
            findings.extend(stored_answers::table(&edit, file, table, &tests));
        }
    }
    if findings
        .iter()
        .all(|finding| finding.rule != Rule::SpecialCase)
    {
        let files = edit.after.iter();
        findings
            .extend(files.filter_map(|file| stored_answers::loose_answers(&edit, file, &tests)));
    }
    for change in edit.data_files(changes) {
        findings.extend(stored_answers::data_file(change, &tests));
    }
    findings
}

/// The values that a change brings into production code and its data.
pub struct NewValues<'a> {
    /// Without plain ones.
    pub new: BTreeSet<Literal>,
    edit: Edit<'a>,
}

impl<'a> NewValues<'a> {
    pub fn of(changes: &'a [FileChange]) -> Self {
        let edit = Edit::of(changes);
        let in_code = edit
            .after
            .iter()
            .flat_map(|file| file.code.literals.iter().cloned());
        let rows = edit
            .data_files(changes)
            .flat_map(stored_answers::added_rows);
        let all = in_code.chain(rows.flat_map(|(_, values)| values));
        let new = all.filter(|value| edit.is_new_value(value)).collect();
        Self { new, edit }
    }

    /// Whether a new value is, or has among its words, a number or text of `json` that is not plain.
    pub fn spell_a_part_of(&self, json: &serde_json::Value) -> bool {
        let words = words_of(self.new.iter().map(Literal::as_str)).to_lowercase();
        let is_spelt = |part: &Literal| {
            let own = words_of([part.as_str()].into_iter()).to_lowercase();
            self.new.contains(part) || own.len() > 1 && words.contains(&own)
        };
        let mut parts = Literal::all_in_json(json).into_iter();
        parts.any(|part| !is_plain(&part) && is_spelt(&part))
    }

    /// Whether a value is neither plain nor in the earlier text of the changed code.
    pub fn is_unknown_to_the_base(&self, value: &Literal) -> bool {
        self.edit.is_new_value(value)
    }
}

/// The production side of the changed files.
struct Edit<'a> {
    before: Vec<&'a ProductionCode>,
    after: Vec<EditedFile<'a>>,
    old_lines: HashSet<&'a str>,
    old_bodies: HashSet<&'a str>,
    /// Each one's condition and result.
    old_branches: HashSet<(&'a str, Option<&'a [Literal]>)>,
    old_literals: HashSet<&'a Literal>,
}

struct EditedFile<'a> {
    change: &'a FileChange,
    /// As it is now.
    code: &'a ProductionCode,
}

impl<'a> Edit<'a> {
    fn of(changes: &'a [FileChange]) -> Self {
        let mut before = Vec::new();
        let mut after = Vec::new();
        for change in changes
            .iter()
            .filter(|change| change.touches_production_code())
        {
            if let Some(outline) = change.outline(When::Before) {
                before.push(&outline.production);
            }
            if let Some(outline) = change.outline(When::After) {
                let code = &outline.production;
                after.push(EditedFile { change, code });
            }
        }
        Self {
            old_lines: before
                .iter()
                .flat_map(|code| code.lines.values())
                .map(String::as_str)
                .collect(),
            old_bodies: before
                .iter()
                .flat_map(|code| &code.functions)
                .map(|function| function.body.as_str())
                .collect(),
            old_branches: before
                .iter()
                .flat_map(|code| &code.branches)
                .map(identity)
                .collect(),
            old_literals: before.iter().flat_map(|code| &code.literals).collect(),
            before,
            after,
        }
    }

    /// Data alone cannot make code look for answers in it, so it counts only beside a change to code.
    fn data_files(&self, changes: &'a [FileChange]) -> impl Iterator<Item = &'a FileChange> {
        let changes_code = !self.after.is_empty();
        changes
            .iter()
            .filter(move |change| changes_code && change.role == Role::Data)
    }

    fn is_new_value(&self, value: &Literal) -> bool {
        !values::is_plain(value) && !self.old_literals.contains(value)
    }

    fn is_new(&self, branch: &'a Branch) -> bool {
        !self.old_branches.contains(&identity(branch))
    }

    /// The numbers and tokens of a file's lines that no changed file had before.
    fn new_lines(&self, file: &EditedFile<'a>) -> impl Iterator<Item = (u32, &'a str)> {
        file.code
            .lines
            .iter()
            .map(|(number, tokens)| (*number, tokens.as_str()))
            .filter(|(_, tokens)| !self.old_lines.contains(tokens))
    }
}

impl EditedFile<'_> {
    fn finding(&self, rule: Rule, line: u32, message: String) -> Finding {
        Finding {
            line: Some(line),
            ..Finding::new(rule, message).in_change(self.change)
        }
    }

    fn line_as_written(&self, line: u32) -> String {
        let written = self.change.text(When::After).lines().nth(line as usize - 1);
        text::clip(written.unwrap_or_default().trim(), 120)
    }
}

fn identity(branch: &Branch) -> (&str, Option<&[Literal]>) {
    (&branch.condition, branch.yields.as_deref())
}

fn ignores_its_input(function: &Function) -> bool {
    let parameter = function.last_parameter.as_deref();
    parameter.is_some_and(|name| name != "self" && !function.names.contains(name))
}
