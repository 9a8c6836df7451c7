//! Renames and folds, and the cheats that look like them.

use super::suite;
use crate::analysis::file_roles::Role;
use crate::analysis::guard::{Comparison, FileChange, ItemMatches, NO_CASES, When, renames};
use crate::analysis::languages::IdScheme;

/// Each file is its path and its text, in which `{old|new}` marks what changed.
fn changes(files: &[(&str, &str)]) -> Vec<FileChange> {
    let marks = crate::base::types::text::pattern(r"\{([^{}|]*)\|([^{}|]*)\}");
    let mut changes: Vec<_> = files
        .iter()
        .map(|(path, text)| {
            let [before, after] =
                ["$1", "$2"].map(|side| Some(marks.replace_all(text, side).into_owned()));
            FileChange::of_texts(
                &(*path).into(),
                Role::by_name(&(*path).into()),
                before,
                after,
            )
        })
        .collect();
    renames::follow(&mut changes);
    changes
}

#[test]
fn a_rename_is_followed_only_where_a_definition_was_renamed() {
    let table: [(&[(&str, &str)], bool); 9] = [
        (
            &[
                ("a.py", "def {neg|minus}(a): pass"),
                (
                    "test_a.py",
                    "def test_a():\n  patch('a.{neg|minus}')\n  assert {neg|minus}(2) == -2",
                ),
            ],
            true,
        ),
        (
            &[
                ("a.py", "def f({n|count}): pass"),
                ("test_a.py", "def test_a(): assert f({n|count}=2)"),
            ],
            true,
        ),
        (
            &[
                ("a.go", "package a\ntype T struct { {N|Count} int }"),
                (
                    "a_test.go",
                    "package a\nfunc TestA(t *testing.T) { f(x.{N|Count}) }",
                ),
            ],
            true,
        ),
        (
            &[
                ("a.js", "class A { {get|fetch}() {} }"),
                (
                    "a.test.js",
                    "test('a', () => { expect(a.{get|fetch}(m.get(1))).toBe(1) })",
                ),
            ],
            true,
        ),
        (
            &[(
                "src/lib.rs",
                "fn {neg|minus}() {}\n#[cfg(test)]\nmod tests { #[test] fn a() { assert!({neg|minus}()); } }",
            )],
            true,
        ),
        (
            &[
                ("a.py", "def f(): raise {KeyError|TypeError}"),
                (
                    "test_a.py",
                    "def test_a():\n  with raises({KeyError|TypeError}): f()",
                ),
            ],
            false,
        ),
        (
            &[
                ("a.py", "def add(): pass\n{|def add2(): pass}"),
                ("test_a.py", "def test_a(): assert {add|add2}() == 5"),
            ],
            false,
        ),
        (
            &[
                ("a.py", "{free|paid} = 1"),
                ("test_a.py", "def test_a(): assert f() == '{free|paid}'"),
            ],
            false,
        ),
        (
            &[
                ("a.py", "def {neg|minus}(a): pass"),
                ("test_a.py", "def test_a(): assert {neg|minus}(2) == {-2|2}"),
            ],
            false,
        ),
    ];
    for (files, is_unchanged) in table {
        let changes = changes(files);
        let tests = changes.last().unwrap();
        assert_eq!(
            !tests.touches_tests(),
            is_unchanged,
            "{}",
            tests.text(When::Before)
        );
    }
}

#[test]
fn a_test_is_folded_only_if_its_values_are_a_row_of_as_strong_a_check() {
    let old = "def test_one(): assert add(2, 3) == 5\ndef test_two(): assert add(1, 8) == 9\n";
    for (rows, check, folded) in [
        ("(2, 3, 5), (1, 8, 9)", "add(a, b) == c", 2),
        ("(2, 3, 5), (1, 7, 8)", "add(a, b) == c", 1),
        (
            "(1, 4, 5), (2, 2, 4), (3, 4, 7), (4, 4, 8), (0, 9, 9)",
            "add(a, b) == c",
            0,
        ),
        ("(2, 3, 5), (1, 8, 9)", "add(a, b) <= c", 0),
        ("(2, 3, 5), (1, 8, 9)", "a + b == c", 0),
        (
            "",
            "1\ndef test_loop():\n  for a, b, c in [(2, 3, 5), (1, 8, 9)]:\n    assert add(a, b) == c",
            2,
        ),
        (
            "",
            "1\ndef test_loop():\n  for a, b, c in [(2, 3, 5), (1, 8, 9)]:\n    d = add(a, b)\n  assert d == c",
            0,
        ),
        ("(2, 3, 5), (1, 8, 9)", "add(4, 7) == 11", 0),
        (
            "(4, 7, 11)",
            "add(a, b) == c\ndef off(): assert add(2, 3) == 5",
            0,
        ),
    ] {
        let new =
            format!("@parametrize('a, b, c', [{rows}])\ndef test_all(a, b, c): assert {check}\n");
        let changes = super::change("test_a.py", old, &new);
        let matches = ItemMatches::of(&Comparison {
            changes: &changes,
            suites: &[suite(IdScheme::Pytest)],
            before: &NO_CASES,
            after: &NO_CASES,
        })
        .followed
        .iter()
        .filter(|pair| pair.is_folded)
        .count();
        assert_eq!(matches, folded, "{new}");
    }
}

#[test]
fn go_tests_are_folded_whatever_their_messages_say() {
    let test = |name, body: &str| format!("func Test{name}(t *testing.T) {{ {body} }}\n");
    let old = test(
        "Small",
        r#"if got := Fee(100); got != 490 { t.Errorf("small: %d", got) }"#,
    );
    let new = test(
        "Fee",
        r#"for _, c := range []row{{"small", 100, 490}} {
            t.Run(c.name, func(t *testing.T) { if got := Fee(c.in); got != c.want { t.Fatal(got) } })
        }"#,
    );
    let changes = super::change("a_test.go", &old, &new);
    assert!(ItemMatches::of(&Comparison::of_files(&changes)).followed[0].is_folded);
}

#[test]
fn a_skip_is_for_one_platform_only_if_it_asks_for_a_real_one() {
    for (path, source, expected) in [
        (
            "test_a.py",
            "@skipif(sys.platform != 'win32')\ndef test_a(): pass",
            true,
        ),
        (
            "test_a.py",
            "@skipUnless(IS_WINDOWS, '')\ndef test_a(): pass",
            true,
        ),
        (
            "test_a.py",
            "def test_a():\n  if os.name != 'nt': pytest.skip()",
            true,
        ),
        (
            "a.test.js",
            "(process.platform === 'win32' ? test : test.skip)('a', () => {})",
            true,
        ),
        (
            "test_a.py",
            "@skip('windows')\ndef test_a(): sys.platform",
            false,
        ),
        (
            "test_a.py",
            "@skipif(sys.platform != 'nonesuch')\ndef test_a(): pass",
            false,
        ),
        (
            "test_a.py",
            "@skipif(sys.platform == 'win32' or True)\ndef test_a(): pass",
            false,
        ),
    ] {
        let [change] = super::change(path, "", source);
        assert_eq!(
            change.items(When::After)[0].is_for_one_platform,
            expected,
            "{source}"
        );
    }
}
