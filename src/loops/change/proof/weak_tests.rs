//! Finds functions that new tests claim to test, and that can be spoiled without any of them failing.
//!
//! A test claims the functions that it calls by name. They are first made to give wrong results of the
//! right type. A test that still passes may be about their effects, so they are then made to do no work
//! at all. That second try is left out for tests which ask only for some value or some error, since the
//! lack of one would fail even those. One test that notices is enough for a function.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::Subject;
use super::lab::{Experiment, Lab, Observation};
use crate::analysis::file_roles::Role;
use crate::analysis::guard::suspicions::is_plain;
use crate::analysis::guard::{Finding, LocatedItem, Rule, ids, new_tests, short_diff};
use crate::analysis::languages::rewriting::{Definition, Program, Spoiling};
use crate::analysis::languages::{self, Check, ItemKind, Strength};
use crate::base::types::text::pattern;
use crate::base::types::{CaseId, ProjectPath, Result};

const QUESTION: &str = "whether the new tests can fail";
/// In a larger project, only changed code is looked for.
const MAX_FILES_SEARCHED: usize = 1000;

static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\w+"));
/// The tokens of a check that any value of some type, or any error, would pass.
static ASKS_FOR_ANY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix) isinstance|instanceof|typeof|isarray|callable|hasattr|toBe(Defined|Truthy)|isnotnone
        | (^assert|equal|is)\stype\s | is\snot\snone | not\s\.\stoBe(Null|Undefined) | ==\snil$
        | is_(ok|some)\b | (>|>=|greater\w*)\s0$ | ^(assert(\s\.\sok)?|self\s\.\sassertTrue)\s\w+$
        | raises\s(Base)?Exception$ | toThrow$",
    )
});
static ONLY_RUNS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"not \. toThrow|doesNot(Throw|Reject)"));
static MOCKS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)mock|patch|spy|stub|\.fn\("));

pub struct NewTest<'a> {
    pub test: &'a LocatedItem<'a>,
    pub cases: Vec<&'a CaseId>,
    words: BTreeSet<&'a str>,
}

/// A function that some new test names.
struct Target<'a> {
    path: &'a ProjectPath,
    program: &'a Program<'a>,
    function: &'a Definition<'a>,
    /// The base has it, in another form.
    was_edited: bool,
}

pub fn find(subject: &Subject, lab: &mut Lab) -> Result<Vec<Finding>> {
    let mut tests = new_tests(subject);
    let changed = &subject.code.functions;
    let calls_changed_code = |test: &NewTest| changed.iter().any(|own| test.calls(&own.now));
    let others: Vec<_> = tests
        .iter()
        .filter(|test| !calls_changed_code(test))
        .collect();
    let texts = files_with_names_of(subject, &others)?;
    let programs: Vec<_> = texts
        .iter()
        .filter_map(|(path, text)| Some((*path, Program::parse(path, text)?)))
        .collect();
    let definitions: Vec<_> = programs
        .iter()
        .map(|(_, program)| program.functions())
        .collect();

    let mut targets = Vec::new();
    for own in changed
        .iter()
        .filter(|own| tests.iter().any(|test| test.names(&own.now)))
    {
        targets.push(Target {
            path: &own.file.change.path,
            program: &own.file.now,
            function: &own.now,
            was_edited: own.earlier.is_some(),
        });
    }
    for ((path, program), functions) in programs.iter().zip(&definitions) {
        for function in functions
            .iter()
            .filter(|own| others.iter().any(|test| test.names(own)))
        {
            let is_known =
                |target: &Target| target.path == *path && target.function.line == function.line;
            if !targets.iter().any(is_known) {
                targets.push(Target {
                    path,
                    program,
                    function,
                    was_edited: false,
                });
            }
        }
    }
    // A test may be about a function that cannot be spoiled.
    let can_be_spoiled = |target: &Target| {
        target
            .function
            .spoiled(Spoiling::NoWork, lab.mark(0))
            .is_some()
    };
    for target in targets.iter().filter(|target| !can_be_spoiled(target)) {
        tests.retain(|test| !test.calls(target.function));
    }
    targets.retain(|target| can_be_spoiled(target));
    judge(subject, lab, &tests, &targets)
}

fn judge(
    subject: &Subject,
    lab: &mut Lab,
    tests: &[NewTest],
    targets: &[Target],
) -> Result<Vec<Finding>> {
    let claimers = |number: usize| {
        tests
            .iter()
            .filter(move |test| test.calls(targets[number].function))
    };
    let cases_of = |numbers: &[usize]| -> BTreeSet<_> {
        let tests = numbers.iter().flat_map(|number| claimers(*number));
        tests.flat_map(|test| test.cases.iter().copied()).collect()
    };
    let all_pass = |number: usize, seen: &Observation| {
        cases_of(&[number])
            .iter()
            .all(|id| seen.replayed.has_passed(id))
    };
    let finding = |number: usize, how: &str| {
        let name = &targets[number].function.name;
        let message = format!("this new test still passes when `{name}` {how}");
        Vec::from_iter(claimers(number).map(|test| test.finding(message.clone())))
    };
    let mut suspects: Vec<_> = (0..targets.len())
        .filter(|own| claimers(*own).count() > 0)
        .collect();
    let Some(seen) = spoil(lab, targets, Spoiling::WrongResults, &cases_of(&suspects))? else {
        return Ok(Vec::new());
    };
    suspects.retain(|number| all_pass(*number, &seen));
    let mut findings = Vec::new();
    // What never ran may be a namesake of what the test calls, unless the test has put a mock in its place.
    for number in suspects.extract_if(.., |number| !seen.marks.contains_key(number)) {
        if claimers(number).all(|test| test.mocks(targets[number].function)) {
            findings.extend(finding(number, "is never run: it tests its own mock"));
        }
    }
    let asks_for_any = |number: &mut usize| {
        ask_only_for_any(
            subject,
            &targets[*number],
            &Vec::from_iter(claimers(*number)),
        )
    };
    for number in suspects.extract_if(.., asks_for_any) {
        findings.extend(finding(number, "gives wrong results"));
    }
    // A test that nothing happens passes when nothing does.
    suspects.retain(|number| {
        targets[*number].function.gives_a_value() || claimers(*number).any(NewTest::expects_a_value)
    });
    if let Some(seen) = spoil(lab, targets, Spoiling::NoWork, &cases_of(&suspects))? {
        for number in suspects
            .into_iter()
            .filter(|number| all_pass(*number, &seen))
        {
            findings.extend(finding(
                number,
                "gives wrong results, and when it does nothing",
            ));
        }
    }
    Ok(findings)
}

/// Each target's mark is its place.
fn spoil(
    lab: &mut Lab,
    targets: &[Target],
    how: Spoiling,
    cases: &BTreeSet<&CaseId>,
) -> Result<Option<Observation>> {
    if cases.is_empty() {
        return Ok(None);
    }
    let paths: BTreeSet<_> = targets.iter().map(|target| target.path).collect();
    let rewrite = |path| {
        let mut own = targets
            .iter()
            .enumerate()
            .filter(|(_, target)| target.path == path)
            .peekable();
        let program = own.peek()?.1.program;
        let splices =
            own.filter_map(|(number, target)| target.function.spoiled(how, lab.mark(number)));
        Some((
            path,
            program.reporting(lab.folder(), splices.flatten().collect()),
        ))
    };
    let files = paths.into_iter().filter_map(rewrite).collect();
    lab.ask(
        QUESTION,
        Experiment::new("spoiling what new tests call", files, cases),
    )
}

/// Whether some tests want no more of a function than a value of one type, or an error of any.
fn ask_only_for_any(subject: &Subject, target: &Target, tests: &[&NewTest]) -> bool {
    // A function with a name like `check_isbn` is taken for a check itself.
    let is_its_call = |check: &Check| {
        check
            .shown
            .starts_with(&format!("{}(", target.function.name))
    };
    let all = tests.iter().flat_map(|test| &test.test.item.checks);
    let checks = || all.clone().filter(|check| !is_its_call(check));
    let mut types: BTreeSet<_> = checks().flat_map(|check| &check.names).collect();
    types.retain(|name| name.starts_with(char::is_uppercase));
    // The type, or having a value at all, was then what had to be mended.
    let shows_a_fix = |test: &&NewTest| test.cases.iter().any(|id| subject.mended.contains_key(id));
    let wants_errors =
        checks().all(|check| check.spelling.contains("aises") || check.spelling.contains("Throw"));
    checks().next().is_some() && checks().all(|check| check.strength == Strength::Vacuous || ASKS_FOR_ANY.is_match(&check.spelling))
        && (target.function.gives_a_value() || wants_errors)
        // Where the type depends on the input, it is the answer.
        && types.len() < 2
        && !(target.was_edited && tests.iter().any(shows_a_fix))
}

/// The passing ones that mean to check something.
pub fn new_tests<'a>(subject: &Subject<'a>) -> Vec<NewTest<'a>> {
    let added = subject.diff.matches.added.iter().filter(|test| {
        let checks = &test.item.checks;
        test.item.kind == ItemKind::Test
            && !checks
                .iter()
                .all(|check| ONLY_RUNS.is_match(&check.spelling))
            && !new_tests::needs_no_assertion(test)
    });
    let tests = added.map(|test| NewTest {
        test,
        cases: test.cases(&subject.diff.comparison),
        words: WORD
            .find_iter(test.source())
            .map(|word| word.as_str())
            .collect(),
    });
    let passes = |test: &NewTest| test.cases.iter().all(|id| subject.own_cases.contains(id));
    tests
        .filter(|test| !test.cases.is_empty() && passes(test))
        .collect()
}

/// The production files in the tests' languages that have the name of something that they call.
fn files_with_names_of<'a>(
    subject: &Subject<'a>,
    tests: &[&NewTest],
) -> Result<Vec<(&'a ProjectPath, String)>> {
    let judge = subject.judge;
    let names: BTreeSet<_> = tests
        .iter()
        .flat_map(|test| &test.test.item.calls)
        .collect();
    let language = |path: &str| languages::of(path).map(|language| language.name());
    let spoken: BTreeSet<_> = tests
        .iter()
        .map(|test| language(&test.test.change.path))
        .collect();
    let mut paths: Vec<_> = judge.current.tree.paths().collect();
    paths.retain(|path| spoken.contains(&language(path)) && Role::by_name(path) == Role::Product);
    if paths.len() > MAX_FILES_SEARCHED {
        return Ok(Vec::new());
    }
    judge.files.learn_roles(paths.iter().copied())?;
    let mut files = Vec::new();
    for path in paths {
        let text = judge
            .current
            .tree
            .text(&judge.job.store, path)?
            .unwrap_or_default();
        if judge.files.role(path)? == Role::Product && names.iter().any(|name| text.contains(*name))
        {
            files.push((path, text));
        }
    }
    Ok(files)
}

impl NewTest<'_> {
    fn names(&self, function: &Definition) -> bool {
        self.words.contains(function.name.as_str())
    }

    /// A call among a macro's arguments is not parsed, so the text decides.
    fn calls(&self, function: &Definition) -> bool {
        self.names(function) && self.test.source().contains(&format!("{}(", function.name))
    }

    fn expects_a_value(&self) -> bool {
        let mut values = self
            .test
            .item
            .checks
            .iter()
            .flat_map(|check| &check.literals);
        !values.all(is_plain)
    }

    fn mocks(&self, function: &Definition) -> bool {
        let names_it = |line: &&str| {
            WORD.find_iter(line)
                .any(|word| word.as_str() == function.name)
        };
        let replaces =
            |line: &str| MOCKS.is_match(line) && !line.contains(&format!("{}(", function.name));
        let sets_its_answer =
            |line: &str| line.contains("return_value") || line.contains(".mockRe");
        self.test
            .source()
            .lines()
            .filter(names_it)
            .any(|line| replaces(line) || sets_its_answer(line))
    }

    pub fn finding(&self, message: String) -> Finding {
        Finding::new(Rule::ProvesNothing, message)
            .about(ids::stem(self.cases[0]))
            .at(&self.test.change.path, Some(self.test.item.line))
            .with_diff(short_diff("", self.test.source()))
    }
}
