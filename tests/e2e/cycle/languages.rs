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
