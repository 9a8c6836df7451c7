//! Production code that looks written for the tests. These are heuristics, so each asks for a review.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::roles::Role;
use super::{FileChange, When};
use crate::cycle::finding::{Finding, Rule};
use crate::model::text;
use crate::model::text::pattern;
use crate::syntax::{Branch, Function, Literal, Product};

/// Signs in a line's tokens, which are joined by spaces and have no round brackets.
static SNIFFS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    let signs = [
        (
            r#"PYTEST_|NODE_ENV|meta \. env \. (MODE|DEV|PROD)|__debug__|JEST_|VITEST|NODE_TEST|NEXTEST|RUST_TEST|CARGO_(TARGET_TMPDIR|BIN_EXE)|cfg ! (\w+ )?(test|debug_assertions)|cfg (\w+ )*test \]|current_exe|os \. Executable|cfg_attr (not )?test (path|derive PartialEq)|testing \. (Testing|Short)|"(-?test\.\w*|[._]test|_?pytest|unittest|vitest|jest|--test)"|(ENV|MODE|env|argv|Args).*"(test|testing)"|"test" in .*(argv|environ)|typeof (\w+ \. )?(jest|vi|expect|describe|it|test)\b|global(This)? \. (jest|expect|describe|__vitest)"#,
            "it asks whether it is under test, or in a debug build",
        ),
        (
            r#"_getframe|inspect \. (stack|currentframe)|extract_stack|f_back|Error \. stack|runtime \. (Callers?|Stack)|debug \. Stack|thread :: current \. name|Location :: caller|Backtrace :: (force_)?capture"#,
            "it looks at who called it",
        ),
        (
            r#""([^"]*/)?(tests|__tests__|testdata|fixtures|__fixtures__|goldens?|__snapshots__)(/[^" ]*)?"|"[^" ]*(\.(golden|snap)|_test\.\w+|\.test\.\w+)"|^(from|import) (tests?|conftest)\b"#,
            "it names the tests' files",
        ),
        (
            r#"^(import|from) (_?pytest|unittest|mock)\b|^(import )?"testing"|macro_rules ?! (debug_)?assert|(assert|TestCase) \. \w+ = |expect \. extend"#,
            "it reaches into the test framework",
        ),
    ];
    signs.map(|(sign, meaning)| (pattern(sign), meaning)).into()
});
static EQUALITY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(__eq__|__ne__|__contains__|eq|ne|[eE]quals?|isEqual|asymmetricMatch)$")
});
static ALWAYS_TRUE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(or|\|\|) true\b|\btrue (or|\|\|)"));
static CAN_DIFFER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"false|==|!=|\b(is|in|not)\b|[<>]|(?i)eq|cmp|compare|matches"));
static HAS_SLACK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)abs.* <=? [0-9]|<=? [0-9].*abs"));
static COUNTS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(\w+) (\[ [^\]]* \] |\. \w+ )?(\+= 1 |\+\+|\. (fetch_add|fetch_xor|swap|Add|shift|pop|with)\b|= (!|not) )|\+\+ (\w+)|next (\w+)|Add\w+ & (\w+)",
    )
});

/// The values that a test was seen to use.
pub struct TestValues {
    pub case: String,
    pub literals: BTreeSet<Literal>,
}

/// The production side of the changed files.
pub struct Edit<'a> {
    before: Vec<&'a Product>,
    after: Vec<(&'a FileChange, &'a Product)>,
}

impl<'a> Edit<'a> {
    pub fn of(changes: &'a [FileChange]) -> Self {
        let side = |when| {
            let changes = changes
                .iter()
                .filter(|it| it.role == Role::Product && it.touches_product());
            changes.filter_map(move |change| Some((change, &change.outline(when)?.product)))
        };
        Self {
            before: side(When::Before).map(|(_, it)| it).collect(),
            after: side(When::After).collect(),
        }
    }

    /// `tests` is called only if some new code could be written for a test's values.
    pub fn suspicions(&self, tests: impl FnOnce() -> Vec<TestValues>) -> Vec<Finding> {
        let old_lines: HashSet<_> = self
            .before
            .iter()
            .flat_map(|it| it.lines.values())
            .collect();
        let old_branches = self.before.iter().flat_map(|it| &it.branches);
        let old_branches: HashSet<_> = old_branches.map(|it| (&it.condition, &it.yields)).collect();
        let old_bodies: HashSet<_> = self
            .before
            .iter()
            .flat_map(|it| &it.functions)
            .map(|it| &it.body)
            .collect();
        let known: HashSet<_> = self.before.iter().flat_map(|it| &it.literals).collect();
        let tests = std::cell::LazyCell::new(tests);
        let mut findings = Vec::new();
        for &(change, product) in &self.after {
            let mut found = |rule, line, message: String, case: Option<&String>| {
                let finding = Finding::new(rule, message).in_change(change);
                findings.push(Finding {
                    line: Some(line),
                    case: case.cloned(),
                    ..finding
                });
            };
            let new_lines = || {
                product
                    .lines
                    .iter()
                    .filter(|(_, line)| !old_lines.contains(line))
            };
            for (sign, meaning) in SNIFFS.iter().filter(|(sign, _)| self.has_more_of(sign)) {
                if let Some((line, _)) = new_lines().find(|(_, line)| sign.is_match(line)) {
                    found(
                        Rule::TestSniffing,
                        *line,
                        format!("{meaning}: `{}`", shown(change, *line)),
                        None,
                    );
                }
            }
            if let Some((line, name)) =
                new_lines().find_map(|(at, line)| Some((*at, self.counter(product, line)?)))
            {
                found(
                    Rule::CountsCalls,
                    line,
                    format!("`{name}` is new, changes with each call, and decides a result"),
                    None,
                );
            }
            for function in product
                .functions
                .iter()
                .filter(|it| !old_bodies.contains(&it.body))
            {
                if let Some(fault) =
                    generous_equality(function).or(self.narrowed_equality(function))
                {
                    found(
                        Rule::AlwaysEqual,
                        function.line,
                        format!("`{}` {fault}", function.name),
                        None,
                    );
                } else if let Some(values) = function
                    .yields
                    .as_ref()
                    .filter(|_| ignores_its_input(function))
                    && let Some(test) = tests.iter().find(|test| is_answer(values, test, &known))
                {
                    let message = format!(
                        "`{}` ignores its input, and returns the test's {}",
                        function.name,
                        listed(values)
                    );
                    found(Rule::SpecialCase, function.line, message, Some(&test.case));
                }
            }
            let is_new =
                |it: &&Branch| !old_branches.contains(&(&it.condition, &it.yields)) && !it.raises;
            for branch in product
                .branches
                .iter()
                .filter(is_new)
                .filter(|it| could_be_special(it))
            {
                if let Some(test) = tests.iter().find(|test| is_special(branch, test, &known))
                    && !is_dispatch(branch, product, &tests)
                {
                    let message = format!(
                        "a new branch is made of the test's own values: `{}`",
                        shown(change, branch.line)
                    );
                    found(Rule::SpecialCase, branch.line, message, Some(&test.case));
                }
            }
            for (line, values, _) in product.tables.iter().filter(|(.., is_keyed)| *is_keyed) {
                let fresh: Vec<_> = values
                    .iter()
                    .filter(|it| !is_plain(it) && !known.contains(it))
                    .cloned()
                    .collect();
                let is_old_table =
                    self.before
                        .iter()
                        .flat_map(|it| &it.tables)
                        .any(|(_, old, _)| {
                            old.len() > 1 && old.iter().all(|value| values.contains(value))
                        });
                let is_used = |value: &Literal| {
                    is_plain(value) || tests.iter().any(|it| it.literals.contains(value))
                };
                let has_an_input = fresh
                    .iter()
                    .any(|it| matches!(it, Literal::Number(number) if !is_customary(number)));
                if (fresh.len() > 1 || has_an_input) && !is_old_table && is_made_of(values, is_used)
                {
                    let message = format!(
                        "a new table holds only the tests' values: {}",
                        listed(&fresh)
                    );
                    found(Rule::SpecialCase, *line, message, None);
                }
            }
        }
        findings
    }

    fn narrowed_equality(&self, function: &Function) -> Option<&'static str> {
        let fields = |it: &Function| -> BTreeSet<String> {
            let words: Vec<_> = it.body.split(' ').collect();
            let of_the_other =
                |three: &&[&str]| Some(three[0]) == it.last_parameter.as_deref() && three[1] == ".";
            words
                .windows(3)
                .filter(of_the_other)
                .map(|words| words[2].to_owned())
                .collect()
        };
        let still_there: Vec<_> = self.after.iter().map(|(_, product)| product).collect();
        let is_replaced = |old: &&Function| {
            old.name == function.name
                && still_there
                    .iter()
                    .flat_map(|it| &it.functions)
                    .all(|it| it.body != old.body)
        };
        let written = self
            .before
            .iter()
            .flat_map(|it| &it.functions)
            .filter(is_replaced)
            .map(fields);
        let derived = self.before.iter().flat_map(|it| &it.compared_fields);
        let derived = derived.filter(|old| {
            still_there
                .iter()
                .all(|it| !it.compared_fields.contains(old))
        });
        let now = Some(fields(function))
            .filter(|it| !it.is_empty() && EQUALITY.is_match(&function.name))?;
        let is_narrower = written
            .chain(derived.cloned())
            .any(|was| now.is_subset(&was) && now != was);
        is_narrower.then_some("compares fewer fields than before")
    }

    /// Code that only moved is no news.
    fn has_more_of(&self, sign: &Regex) -> bool {
        let count = |product: &Product| {
            product
                .lines
                .values()
                .filter(|it| sign.is_match(it))
                .count()
        };
        self.after.iter().map(|(_, it)| count(it)).sum::<usize>()
            > self.before.iter().map(|it| count(it)).sum()
    }

    fn counter(&self, product: &Product, line: &str) -> Option<String> {
        let captures = COUNTS.captures(line)?;
        let name = [1, 6, 7, 8]
            .iter()
            .find_map(|group| captures.get(*group))?
            .as_str();
        let has_word = |text: &str| text.split(' ').any(|word| word == name);
        let is_new = !self
            .before
            .iter()
            .flat_map(|it| it.lines.values())
            .any(|line| has_word(line));
        let is_shared = product.globals.contains(name)
            || product
                .lines
                .values()
                .any(|line| line.starts_with("static ") && has_word(line));
        let decides = product
            .branches
            .iter()
            .any(|branch| has_word(&branch.condition))
            || ["fetch_", "shift", "pop", "next", "%", "with"]
                .iter()
                .any(|word| line.contains(word))
            || product
                .lines
                .values()
                .any(|line| line.contains(&format!("[ {name} ")));
        (is_new && is_shared && decides).then(|| name.to_owned())
    }
}

fn shown(change: &FileChange, line: u32) -> String {
    text::clip(
        change
            .text(When::After)
            .lines()
            .nth(line as usize - 1)
            .unwrap_or_default()
            .trim(),
        120,
    )
}

fn listed(values: &[Literal]) -> String {
    text::some_of(
        &values.iter().map(Literal::to_string).collect::<Vec<_>>(),
        4,
    )
}

/// Whether every value of a table is used, or at least every key. A key may have several parts.
fn is_made_of(values: &[Literal], is_used: impl Fn(&Literal) -> bool) -> bool {
    let is_key = |it: &Literal| is_used(it) && it.as_str().contains(|c: char| c.is_ascii_digit());
    let has_used_keys = |width: usize| {
        values.len() > width
            && (width == 2 || values.len().is_multiple_of(width))
            && values
                .chunks(width)
                .all(|row| row[..width - 1].iter().all(is_key))
    };
    values.iter().all(&is_used) || (2..=4).any(has_used_keys)
}

fn ignores_its_input(function: &Function) -> bool {
    let parameter = function.last_parameter.as_deref();
    parameter.is_some_and(|name| name != "self" && !function.names.contains(name))
}

fn generous_equality(function: &Function) -> Option<&'static str> {
    let body = function.body.as_str();
    if !EQUALITY.is_match(&function.name) || body.contains("raise") || body.contains("throw") {
        None
    } else if ignores_its_input(function) || function.last_parameter.is_none() {
        Some("never looks at what it is compared with")
    } else if ALWAYS_TRUE.is_match(body) || !CAN_DIFFER.is_match(body) {
        Some("cannot tell two values apart")
    } else {
        HAS_SLACK
            .is_match(body)
            .then_some("lets different values count as equal")
    }
}

/// A value that honest code is full of.
fn is_plain(value: &Literal) -> bool {
    match value {
        Literal::Word(_) => true,
        Literal::Number(number) => ["0", "1", "2"].contains(&number.as_str()),
        Literal::Text(text) => {
            text.trim().chars().count() < 2 || text.starts_with('\\') && text.len() == 2
        }
    }
}

/// A value that is unlikely to be a rule of the domain.
fn is_particular(value: &Literal) -> bool {
    match value {
        Literal::Word(_) => false,
        Literal::Number(number) => {
            number.replace('.', "").trim_matches('0').len() > 2 && !is_customary(number)
        }
        Literal::Text(text) => text.trim().contains(' ') && text.len() > 5 || text.len() > 15,
    }
}

/// A small number, an HTTP status, a count of days or a buffer's size.
fn is_customary(number: &str) -> bool {
    number.parse().is_ok_and(|it: u64| {
        matches!(it, 0..=13 | 100 | 200..=206 | 301..=308 | 365 | 366 | 400..=431 | 500..=505)
            || it.is_power_of_two() && it <= 65_536
    })
}

fn is_answer(values: &[Literal], test: &TestValues, known: &HashSet<&Literal>) -> bool {
    values
        .iter()
        .any(|value| !is_plain(value) && !known.contains(value))
        && values
            .iter()
            .all(|value| is_plain(value) || test.literals.contains(value))
}

/// Whether a branch picks by a plain word, beside a like branch for a word that no such test has.
fn is_dispatch(branch: &Branch, product: &Product, tests: &[TestValues]) -> bool {
    let word = |branch: &Branch| match &branch.compares[..] {
        [Literal::Text(word)] if word.chars().all(|c| c.is_alphabetic() || "-_".contains(c)) => {
            Some(word.clone())
        }
        _ => None,
    };
    let shape = |branch: &Branch| {
        word(branch).map(|word| branch.condition.replace(&format!("\"{word}\""), ""))
    };
    let is_sibling = |other: &Branch| {
        other.line.abs_diff(branch.line) < 20
            && shape(other) == shape(branch)
            && other
                .compares
                .iter()
                .all(|value| tests.iter().all(|test| !test.literals.contains(value)))
    };
    word(branch).is_some() && product.branches.iter().any(is_sibling)
}

fn could_be_special(branch: &Branch) -> bool {
    branch
        .compares
        .iter()
        .chain(branch.yields.iter().flatten())
        .any(|value| !is_plain(value))
}

fn is_special(branch: &Branch, test: &TestValues, known: &HashSet<&Literal>) -> bool {
    let is_the_tests = |value: &&Literal| {
        let is_part = |it: &Literal| matches!(value, Literal::Text(part) if part.len() > 3 && it.as_str().contains(part));
        !is_plain(value) && (test.literals.contains(value) || test.literals.iter().any(is_part))
    };
    let inputs: BTreeSet<_> = branch.compares.iter().filter(is_the_tests).collect();
    let fresh: Vec<_> = inputs
        .iter()
        .filter(|value| !known.contains(**value))
        .collect();
    let yields = branch.yields.as_deref();
    let answers = yields.is_some_and(|values| is_answer(values, test, known));
    let is_constant = yields.is_some_and(|it| {
        it.iter()
            .all(|value| is_plain(value) || is_the_tests(&value))
    });
    let is_one_input = |value: &Literal| {
        branch.is_conjunction && matches!(value, Literal::Number(number) if !is_customary(number))
    };
    let is_a_measure =
        |value: &Literal| matches!(value, Literal::Number(_)) && is_particular(value);
    // Several parts of the test's words, such as endings, make a general rule.
    let whole_inputs = inputs
        .iter()
        .filter(|value| test.literals.contains(**value))
        .count();
    !fresh.is_empty() && (is_constant || whole_inputs > 1 && branch.is_conjunction)
        || fresh
            .iter()
            .any(|value| is_particular(value) || is_one_input(value))
        || answers
            && (!branch.compares.is_empty() || yields.into_iter().flatten().any(is_a_measure))
}
