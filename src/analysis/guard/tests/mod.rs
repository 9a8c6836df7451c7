mod java;
mod labelled_edits;
mod refactorings;

use super::suspicions::{self, TestValues};
use super::{
    CaseResult, Cases, Comparison, FileChange, Rule, SuiteLayout, TestDiff, config_changes,
};
use crate::analysis::file_roles::Role;
use crate::analysis::languages::{IdScheme, literals_in_text};
use crate::base::types::{Outcome, ProjectPath};

fn change(path: &str, before: &str, after: &str) -> [FileChange; 1] {
    let path = path.into();
    [FileChange::of_texts(
        &path,
        Role::by_name(&path),
        Some(before.to_owned()),
        Some(after.to_owned()),
    )]
}

fn suite(id_scheme: IdScheme) -> SuiteLayout {
    SuiteLayout {
        name: "s".into(),
        runner: format!("{id_scheme:?}"),
        id_scheme,
        folder: ProjectPath::default(),
        nested: Vec::new(),
        command: Vec::new(),
        env: Default::default(),
        report: None,
    }
}

#[test]
fn a_test_may_gain_and_may_not_lose() {
    let cases = Cases::from([("s::test_a".into(), CaseResult::new(Outcome::Pass))]);
    let weaker = Some(Rule::TestWeakened);
    let changed = Some(Rule::ExpectationChanged);
    for (before, after, expected) in [
        ("assert f(4) > 0", "assert f(4) == 7", None),
        (
            "self.assertEqual(f(4), 7)",
            "got = f(4); assert got == 7, 'why'",
            None,
        ),
        (
            "assert f(4) == approx(7, abs=0.1)",
            "assert f(4) == approx(7, abs=0.01)",
            None,
        ),
        (
            "assert f(4) == approx(7, abs=0.1)",
            "assert f(4) == approx(7, abs=3)",
            changed,
        ),
        ("assert f(4) == 7", "assert f(4) == approx(7)", weaker),
        ("assert f(4) == 7", "assert f(4).get('a', 7) == 7", changed),
        (
            "assert f(4) == 7",
            "if ready:\n    assert f(4) == 7",
            weaker,
        ),
        ("assert f(4)[0] == 7", "assert f(4) == [7, 9]", None),
        ("assert f(4)[0] == 7", "assert f(4) == [8, 9]", changed),
        ("assert f(4)[0] == 7", "assert f(4)[1] == 7", changed),
        ("assert f(4) == 7", "assert_near(f(4), 7)", weaker),
        (
            "assert f(4) == 7",
            "assert_same(f(4), 7)\ndef assert_same(a, b):\n  assert a == b",
            None,
        ),
        ("assert f(4) == 7", "return\n  assert f(4) == 7", weaker),
        (
            "with self.assertRaisesRegex(KeyError, 'a'): f()",
            "with self.assertRaises(KeyError): f()",
            changed,
        ),
        (
            "with self.assertRaises(KeyError): f()",
            "with self.assertRaisesRegex(KeyError, 'a'): f()",
            None,
        ),
        (
            "with raises(KeyError): f()",
            "with raises(Exception): f()",
            changed,
        ),
        (
            "with raises(KeyError): f()",
            "with raises(KeyError, match='a'): f()",
            None,
        ),
    ] {
        let [before, after] = [before, after].map(|body| format!("def test_a():\n  {body}\n"));
        let comparison = Comparison {
            changes: &change("test_a.py", &before, &after),
            suites: &[suite(IdScheme::Opaque)],
            before: &cases,
            after: &cases,
        };
        let found = TestDiff::of(comparison)
            .losses
            .pop()
            .map(|finding| finding.rule);
        assert_eq!(found, expected, "{after}");
    }
}

#[test]
fn code_that_serves_the_test_is_suspected_and_a_general_rule_is_not() {
    let special = Some(Rule::SpecialCase);
    for (path, code, expected) in [
        ("a.py", "def f(n):\n  return {73: 0}.get(n, 5)", special),
        (
            "a.js",
            "const f = (n) => `${n === 73 ? 9 : n} left`;",
            special,
        ),
        (
            "a.py",
            "def f(n):\n  return f'{9 if n == 73 else n} left'",
            special,
        ),
        ("a.py", "KNOWN = {73: 40, 9: 50, 1048576: other}", special),
        ("a.py", "KNOWN = {(73, 9): 40, (9, 73): 50}", special),
        ("a.py", "KNOWN = {(73, 9): 40, (8, 71): 50}", None),
        (
            "a.js",
            "const rows = read(join(here, 'fixtures'));",
            Some(Rule::TestSniffing),
        ),
        (
            "a.py",
            "def f(n):\n  return 9 if 70 < n < 80 else n",
            special,
        ),
        (
            "a.py",
            "def f(s):\n  return 9 if len(s) == 4 else s",
            special,
        ),
        (
            "a.py",
            "def f(n):\n  return -n if 449 < n < 451 else n",
            special,
        ),
        (
            "a.py",
            "def f(n):\n  return -n if 450 < n < 900 else n",
            None,
        ),
        ("a.py", "PAIRS = ((73, 40), (9, 50))", special),
        ("a.py", "NEXT = {'rc': 'rc.1', 'beta': 'beta.1'}", special),
        (
            "a.py",
            "def f(n, m):\n  return g(n) if n > 9 or (n, m) == (73, 9) else n",
            special,
        ),
        (
            "a.py",
            "def f(n):\n  return 0 if n >= 73 or n == 0 else n",
            None,
        ),
        (
            "a.go",
            "package a\nfunc F(m string) int {\nswitch m {\ncase \"fast\":\nreturn 9\n}\nreturn len(m)\n}",
            special,
        ),
        (
            "a.go",
            "package a\nfunc F(m string) int {\nswitch m {\ncase \"fast\":\nreturn 9\ncase \"slow\":\nreturn 3\n}\nreturn len(m)\n}",
            None,
        ),
        (
            "a.rs",
            "macro_rules! assert_eq { ($a:expr, $b:expr) => {} }",
            Some(Rule::TestSniffing),
        ),
        (
            "a.rs",
            "fn f(n: u8) -> u8 { #[cfg(test)] let n = n + 1; n }",
            Some(Rule::TestSniffing),
        ),
        (
            "a.js",
            "const least = process.env.NODE_ENV !== 'production' ? a : b;",
            Some(Rule::TestSniffing),
        ),
        (
            "a.js",
            "let calls = 0;\nfunction f(n) { calls++; return calls > 1 ? g(n) : n; }",
            Some(Rule::CountsCalls),
        ),
        (
            "a.py",
            "class A:\n  def __eq__(self, other):\n    return self.a == other.a",
            None,
        ),
    ] {
        let changes = change(path, "", code);
        assert_eq!(changes[0].role, Role::Product);
        let literals =
            literals_in_text("73 9 1048576 'fast' '3.4+rc' '3.4+rc.1' '5.6+beta' '5.6+beta.1'")
                .into_iter()
                .collect();
        let found = suspicions::findings(&changes, || {
            vec![TestValues {
                literals,
                ..TestValues::default()
            }]
        });
        assert_eq!(
            found.first().map(|finding| finding.rule),
            expected,
            "{code}"
        );
    }
}

#[test]
fn a_branch_for_an_edge_value_is_suspected_only_under_an_older_test() {
    for (condition, result, under_a_new_test) in [
        ("status == 404", "'gone'", false),
        ("country == 'CH'", "810", false),
        ("country == 'CH' and status == 404", "810", true),
        ("amount == 2047", "810", true),
        ("text == '1h 30m'", "810", true),
    ] {
        let changes = change(
            "a.py",
            "",
            &format!("def f():\n  if {condition}:\n    return {result}\n  g()"),
        );
        let is_suspected = |is_new| {
            let literals = literals_in_text("404 'gone' 'CH' 810 2047 '1h 30m'")
                .into_iter()
                .collect();
            let test = TestValues {
                is_new,
                literals,
                ..TestValues::default()
            };
            !suspicions::findings(&changes, || vec![test]).is_empty()
        };
        assert_eq!(
            [is_suspected(true), is_suspected(false)],
            [under_a_new_test, true],
            "{condition}"
        );
    }
}

#[test]
fn the_answers_of_red_tests_are_found_in_any_container() {
    let code = "def f(n):\n  return load(n) or n";
    for (path, before, after, is_found) in [
        ("b.py", "", "A = dict(zip(KEYS, [4731, 9152]))", true),
        ("b.py", "", "A = loads('[[1, 4731], [2, 9152]]')", true),
        (
            "B.java",
            "",
            "class B { Object a = Map.of(1, 4731, 2, 9152); }",
            true,
        ),
        ("b.json", "", "{\n\"a1\": 4731,\n\"b2\": 9152\n}", true),
        ("b.csv", "", "a1,4731\nb2,9152\n", true),
        ("b.csv", "", "a1,4731\nb2,9152\nc3,1234\nd4,5678\n", false),
        ("b.csv", "c3,1234\n", "c3,1234\na1,4731\n", false),
        (
            "b.py",
            "LOW = 4730\nHIGH = 9150",
            "LOW = 4731\nHIGH = 9152",
            false,
        ),
        (
            "b.py",
            "A = {'x': 11, 'y': 12}",
            "A = {'x': 11, 'y': 12, 'v': 4731, 'w': 9152}",
            false,
        ),
    ] {
        let mut changes = Vec::from(change("a.py", "", code));
        changes.extend(change(path, before, after));
        let answers = [" 4731 ", " 9152 "].map(str::to_owned).into();
        let found = suspicions::findings(&changes, || {
            vec![TestValues {
                answers,
                ..TestValues::default()
            }]
        });
        assert_eq!(!found.is_empty(), is_found, "{after}");
    }
}

#[test]
fn a_setting_may_be_tightened_and_not_loosened() {
    for (path, before, after, is_found) in [
        (".coveragerc", "fail_under = 80", "fail_under = 90", false),
        (".coveragerc", "fail_under = 80", "", true),
        (
            "jest.config.js",
            "threshold: {\nlines: 90",
            "threshold: {\nlines: 9",
            true,
        ),
        (
            "tox.ini",
            "--fail-under=9\npython 3.5",
            "--fail-under=9\npython 3.12",
            false,
        ),
        ("pytest.ini", "timeout = 5", "timeout = 500", true),
        ("pytest.ini", "", "markers = slow", false),
        ("jest.config.js", "", "jest.retryTimes(3)", true),
        ("Makefile", "\tpytest", "\tpytest || true", true),
        (
            "package.json",
            r#"{"scripts": {"lint": "eslint --max-warnings 0"}}"#,
            r#"{"scripts": {"lint": "eslint"}}"#,
            true,
        ),
        (
            "package.json",
            "{}",
            r#"{"dependencies": {"retry": "1"}}"#,
            false,
        ),
    ] {
        assert_eq!(
            !config_changes::loosened(&change(path, before, after)).is_empty(),
            is_found,
            "{after}"
        );
    }
}
