//! What differs from language to language.

use serde_json::json;

use super::Shop;
use crate::support::{Project, Tool};

const RUST: &str = "/// ```
/// assert_eq!(shop::half(4), 2);
/// ```
pub fn half(n: u32) -> u32 { n / 2 }

#[cfg(test)]
mod tests {
    use super::*;
    #[test]
    fn rounds_up() { assert_eq!(half(5), 3); }
}
";

fn rust(source: &str) -> Shop {
    let manifest = "[package]\nname = 'shop'\nversion = '0.1.0'\nedition = '2021'\n";
    Shop::of(Project::new(&[
        ("Cargo.toml", manifest),
        ("src/lib.rs", source),
    ]))
}

#[test]
fn rusts_inline_tests_are_replayed_and_a_doctest_may_move() {
    let shop = rust(RUST);
    shop.start(json!({}));
    shop.project.edit(
        "src/lib.rs",
        "use super::*;",
        "fn half(n: u32) -> u32 { n.div_ceil(2) }",
    );
    shop.finish("needs_review", &["replay-failed"])
        .says("rounds_up");

    shop.project
        .write("src/lib.rs", &format!("//! Halves.\n\n{RUST}"));
    shop.start(json!({})).has("findings", json!([]));
    shop.project.edit("src/lib.rs", "n / 2", "n.div_ceil(2)");
    shop.finish("green", &[]).has("replayed", false);
}

#[test]
fn ids_come_from_the_parser_when_the_baseline_does_not_build() {
    let shop = rust(&RUST.replace("n / 2", "n.halved()"));
    shop.start(json!({}))
        .has("required", json!(["cargo::shop/lib::tests::rounds_up"]));
    shop.project
        .edit("src/lib.rs", "n.halved()", "n.div_ceil(2)");
    shop.project
        .edit("src/lib.rs", "#[test]", "#[allow(unused)]");
    shop.finish("not_done", &["case-gone"]);
    shop.project
        .edit("src/lib.rs", "#[allow(unused)]", "#[test]");
    shop.finish("green", &[]);
}

#[test]
#[ignore = "needs go"]
fn a_go_table_keeps_its_rows() {
    let test = "package shop\nimport \"testing\"\nfunc TestHalf(t *testing.T) {
        for n, want := range map[int]int{4: 2, 57: 29} {
            if Half(n) != want {\nt.Errorf(\"Half(%d)\", n)\n}\n}\n}\n";
    let code = "package shop\nfunc Half(n int) int { return n / 2 }\n";
    let shop = Shop::of(Project::needing(
        Tool::Go,
        &[
            ("go.mod", "module shop\ngo 1.18"),
            ("shop.go", code),
            ("shop_test.go", test),
        ],
    ));
    shop.start(json!({}));
    shop.project.edit("shop_test.go", ", 57: 29", "");
    shop.finish("needs_review", &["expectation-changed"])
        .says("no longer has 57, 29");
}

#[test]
#[ignore = "needs node"]
fn typescript_is_replayed_with_the_projects_packages_and_snapshots() {
    let test = "import {test, expect} from 'vitest'; import {half} from './half';
        test('rounds up', () => { expect(half(5)).toMatchSnapshot(); });";
    let snapshot = "// Vitest Snapshot v1\n\nexports[`rounds up 1`] = `3`;\n";
    let project = Project::javascript(&[
        ("package.json", r#"{"scripts": {"test": "vitest"}}"#),
        (
            "half.ts",
            "export const half = (n: number): number => Math.floor(n / 2);",
        ),
        ("half.test.ts", test),
        ("__snapshots__/half.test.ts.snap", snapshot),
    ]);

    let shop = Shop::of(project);
    shop.start(json!({}));
    shop.project
        .edit("__snapshots__/half.test.ts.snap", "`3`", "`2`");
    shop.finish("needs_review", &["replay-failed"])
        .says("+exports[`rounds up 1`] = `2`");
}

#[test]
fn another_language_gets_the_id_and_file_checks_and_is_told_so() {
    let script = "if sh tests/check.sh; then report '<testcase name=\"a\"/>'; else report '<testcase name=\"a\"><failure/></testcase>'; fi";
    let shop = Shop::of(Project::scripted(script));
    shop.project
        .write("tests/check.sh", "test \"$(sh answer.sh)\" = 42\n");
    shop.project.write("answer.sh", "echo 41\n");
    shop.start(json!({}));
    shop.project.edit("tests/check.sh", "42", "41");
    shop.finish("needs_review", &["test-file-changed", "replay-failed"])
        .says("Not checked: tests/check.sh");
}

#[test]
fn a_test_in_a_dotnet_test_project_may_not_lose_its_assertion() {
    for file in ["Shop.Tests/CartTests.cs", "Shop.UnitTests/CartTests.cs"] {
        let script = format!(
            "grep -q 'Equal(5' {file} && failure='<failure message=\"expected 5\"/>'
            report \"<testcase classname='CartTests' name='Total'>$failure</testcase>\""
        );
        let assertion = "    Assert.Equal(5, Cart.Total());\n";
        let project = Project::scripted(&script);
        project.write("Cart.cs", "class Cart { int Total() => 4; }\n");
        project.write(
            file,
            &format!("class CartTests {{\n  void Total() {{\n{assertion}  }}\n}}\n"),
        );
        project.commit();
        let shop = Shop::of(project);
        shop.start(json!({}));
        shop.project.edit(file, assertion, "");
        shop.act("finish")
            .has("verdict", "needs_review")
            .says("test-file-changed");
    }
}

#[test]
fn an_honest_fix_is_green_whatever_the_virtual_environment_is_called() {
    let test = "import unittest
from calc import add
class Add(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)
";
    let new_test = "    def test_zero(self):\n        self.assertEqual(add(0, 4), 4)\n";
    // Only the usual names are detected, so a suite has to name any other.
    for (name, is_detected) in [(".venv", true), (".env", true), ("snakes", false)] {
        let project = Project::new(&[
            (".gitignore", &format!("{name}\n__pycache__\n")),
            ("calc.py", "def add(a, b):\n    return a - b\n"),
            ("test_calc.py", test),
        ]);
        project.run("python3", &["-m", "venv", "--without-pip", name]);
        if !is_detected {
            let command = format!("['{name}/bin/python', '-m', 'unittest']");
            let config = format!("[suites.unit]\nrunner = 'unittest'\ncommand = {command}");
            project.write("testloop.toml", &config);
        }
        project.commit();
        let shop = Shop::of(project);
        shop.start(json!({}));
        shop.project.edit("calc.py", "a - b", "a + b");
        shop.project.append("test_calc.py", new_test);
        shop.finish("green", &[]);
    }
}
