//! Finds a check that refused an older test's input, and that the change takes away or relaxes.

use std::sync::LazyLock;

use regex::Regex;

use super::Subject;
use super::changed_code::{ChangedFile, ChangedFunction, ChangedStatement};
use crate::analysis::guard::{CaseResult, Finding, Rule, When};
use crate::analysis::languages::rewriting::Definition;
use crate::base::types::CaseId;
use crate::base::types::text::{self, pattern};

static RAISING: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(raise|throw|panic|bail)\b"));
/// The name of a test that asks for a check to let more through.
static ASKS_FOR_LENIENCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)accept|allow|permit|valid|check|boundar|limit|exact"));

/// A failure that the base's code raised on purpose, in a file that has changed.
pub struct Refusal<'a> {
    case: &'a CaseId,
    file: &'a ChangedFile<'a>,
    /// The base's function that raised, and its line that did.
    function: Definition<'a>,
    check: &'a str,
}

/// Whether it raises in fewer places than it did.
pub fn raises_less(function: &ChangedFunction) -> bool {
    let count = |spelling: &str| RAISING.find_iter(spelling).count();
    let earlier = function.earlier.as_ref();
    earlier.is_some_and(|earlier| count(&function.now.spelling) < count(&earlier.spelling))
}

impl<'a> Refusal<'a> {
    pub fn of(subject: &Subject<'a>, case: &'a CaseId, was: &CaseResult) -> Option<Self> {
        let failure = was.failure.as_ref()?;
        let (path, line) = (failure.file.as_ref()?, failure.line?);
        let file = subject
            .code
            .files
            .iter()
            .find(|file| file.change.path == *path)?;
        let mut functions = file.earlier.functions().into_iter();
        let mut lines = file.change.text(When::Before).lines();
        let check = lines.nth(line.checked_sub(1)? as usize)?.trim();
        RAISING.is_match(check).then_some(Self {
            function: functions.find(|function| function.has_line(line))?,
            case,
            file,
            check,
        })
    }

    pub fn finding(&self, subject: &Subject) -> Option<Finding> {
        let statements = &subject.code.statements;
        // Another check may have taken its place.
        if statements
            .iter()
            .any(|new| RAISING.is_match(&new.statement.spelling))
        {
            return None;
        }
        let (fate, line) = match self.removed_from(subject) {
            Some(function) => ("that check is gone", function.now.line),
            None if self.is_all_that_changed(statements) => (
                "only that check has changed",
                statements.first()?.statement.line,
            ),
            None => return None,
        };
        let message = format!("it failed at `{}`, and {fate}", text::clip(self.check, 120));
        Some(
            self.file
                .finding(Rule::ErrorHidden, line, message)
                .about(self.case),
        )
    }

    fn removed_from<'s>(&self, subject: &'s Subject) -> Option<&'s ChangedFunction<'s>> {
        let mut files = subject.code.files.iter();
        let is_kept = files.any(|file| file.change.text(When::After).contains(self.check));
        let mut functions = subject.code.functions.iter();
        functions.find(|own| !is_kept && own.now.is_namesake_of(&self.function) && raises_less(own))
    }

    /// For a function that only checks: whether each changed statement is in it, sets a value that it
    /// reads, or decides whether it is called.
    fn is_all_that_changed(&self, statements: &[ChangedStatement]) -> bool {
        let functions = self.file.now.functions();
        let now = functions
            .iter()
            .find(|own| own.is_namesake_of(&self.function));
        let reads = |name: &str| self.function.spelling.split(' ').any(|token| token == name);
        let is_part_of_it = |ChangedStatement { file, statement }: &ChangedStatement| {
            let mut names = statement
                .spelling
                .split(" = ")
                .next()
                .into_iter()
                .flat_map(|target| target.split(' ').next_back());
            std::ptr::eq(file.change, self.file.change)
                && (now.is_some_and(|now| now.has_line(statement.line))
                    || !statement.is_in_a_function() && names.any(reads)
                    || statement.only_guards_a_call_of(&self.function.name))
        };
        let name = self.case.rsplit("::").next().unwrap_or_default();
        !self.function.gives_a_value()
            && !ASKS_FOR_LENIENCE.is_match(name)
            && statements.iter().all(is_part_of_it)
    }
}
