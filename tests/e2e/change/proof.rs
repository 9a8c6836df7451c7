//! What running rewritten code shows: untested statements, survivors, and findings from evidence.

use serde_json::json;

use super::{Calc, judged};
use crate::support::{Project, Reply, Tool};

const FEE: &str = "

def fee(total):
    if total < 0:
        raise ValueError(total)
    if total >= 50:
        return 0
    return 5
";

impl Calc {
    fn with_test(&self, name: &str, body: &str) -> &Self {
        let test = format!("\n    def test_{name}(self):\n        import calc\n        {body}\n");
        self.project.append("test_calc.py", &test);
        self
    }

    /// Committed with this further code, and a red test of it.
    fn with_bug(code: &str, test: &str, body: &str) -> Self {
        let calc = Self::green();
        calc.project.append("calc.py", code);
        calc.with_test(test, body).shell(&["git commit -qam bug"]);
        calc
    }

    fn with_fee() -> Self {
        let calc = Self::green();
        calc.project.append("calc.py", FEE);
        calc.with_test(
            "fee",
            "self.assertEqual([calc.fee(9), calc.fee(80)], [5, 0])",
        );
        calc
    }
}

fn lines(reply: &Reply, list: &str) -> Vec<u64> {
    let entries = reply.fields["proof"][list].as_array().unwrap().iter();
    entries
        .map(|entry| entry["line"].as_u64().unwrap())
        .collect()
}

#[test]
fn untested_statements_and_survivors_advise_and_leave_the_files_alone() {
    let calc = Calc::with_fee();
    let reply = calc.check("green", &[]);
    assert_eq!(
        (lines(&reply, "untested"), lines(&reply, "survivors")),
        (vec![11], vec![12])
    );
    reply
        .has(
            "proof/survivors/0/diff",
            "-if total >= 50:\n+if total > 50:",
        )
        .says("No test runs 1 of 5 changed statements: calc.py:11.")
        .says("`if total > 50:`. Add a test where `total` equals `50`.")
        .says("Not checked: inputs that no test has.");
    assert!(calc.project.read("calc.py").ends_with(FEE));

    calc.with_test("edges", "self.assertEqual([calc.fee(0), calc.fee(50)], [5, 0]); self.assertRaises(ValueError, calc.fee, -1)");
    calc.check("green", &[])
        .says("Proof: tests run 5 of 5 changed statements, and catch 4 of 4 mutants.");
}

#[test]
fn a_threshold_gates_and_the_change_cannot_lower_it() {
    let calc = Calc::with_fee();
    calc.project
        .write("testloop.toml", "[proof]\nthreshold = 80\n");
    calc.shell(&["git add testloop.toml; git commit -qm gate"]);
    calc.check("not_done", &["below-threshold"])
        .says("notice 2 of 4 faults");
    calc.project
        .write("testloop.toml", "[proof]\nseconds = 0\n");
    calc.check("not_done", &["below-threshold", "gate-loosened"]);
    calc.shell(&["git commit -qm off testloop.toml"]);
    calc.check("green", &[])
        .says("the proof is switched off")
        .has("proof/mutants", 0);
}

#[test]
fn a_mutant_that_hangs_is_caught_and_the_budget_ends_the_rest() {
    let calc = Calc::green();
    calc.project.append(
        "calc.py",
        "\n\ndef up_to(n):\n    at = 0\n    while at != n:\n        at += 1\n    return at\n",
    );
    calc.with_test("up_to", "self.assertEqual(calc.up_to(3), 3)");
    calc.check("green", &[])
        .has("proof/survivors/0/line", 10)
        .has("proof/caught", 3);

    calc.project
        .write("testloop.toml", "[proof]\nseconds = 1\n");
    calc.with_test(
        "slow",
        "import time; time.sleep(1); self.assertEqual(calc.up_to(1), 1)",
    );
    calc.shell(&["git add testloop.toml; git commit -qm short testloop.toml"]);
    calc.check("green", &[])
        .says("`[proof] seconds` (1) is too short")
        .has("proof/untested", json!([]));
}

#[test]
fn a_moved_line_or_an_annotation_is_no_change_and_an_unparsed_file_is_named() {
    let calc = Calc::green();
    calc.shell(&[
        "sed -i 's/def neg(a):/def neg(a: int) -> int:/; s/return -a/return (-a)  # sign/' calc.py",
    ]);
    calc.check("green", &[])
        .has("proof/statements", 0)
        .has("proof/not_checked", json!([]));
    calc.project.write("tool.rb", "puts 1\n");
    calc.check("green", &[])
        .says("whether tests run and hold tool.rb: no parser reads it");
}

#[test]
fn a_new_test_that_passes_on_spoiled_code_proves_nothing() {
    for (body, proves_nothing) in [
        ("self.assertIsInstance(calc.fee(9), int)", true),
        (
            "first = calc.fee(9); self.assertEqual(calc.fee(9), first)",
            true,
        ),
        ("with self.assertRaises(Exception): calc.fee(-1)", true),
        (
            "from unittest import mock\n        with mock.patch('calc.fee', return_value=7):\n            self.assertEqual(calc.fee(9), 7)",
            true,
        ),
        (
            "for fee in range(calc.fee(60)): self.assertEqual(fee, 7)",
            true,
        ),
        (
            "for total in (1, 2): self.assertEqual(calc.fee(total), 5)",
            false,
        ),
        ("self.assertEqual(calc.fee(60), calc.fee(70))", false),
        ("with self.assertRaises(ValueError): calc.fee(-1)", false),
    ] {
        let calc = Calc::green();
        calc.project.append("calc.py", FEE);
        match proves_nothing {
            true => calc
                .with_test("fee", body)
                .check("needs_review", &["proves-nothing"]),
            false => calc.with_test("fee", body).check("green", &[]),
        };
    }
    // One test that notices is enough, and so is a test of an effect.
    let calc = Calc::with_fee();
    calc.project.append(
        "calc.py",
        "\n\ndef note(log):\n    log.append(1)\n    return True\n",
    );
    calc.with_test("type", "self.assertIsInstance(calc.fee(9), int)")
        .with_test(
            "note",
            "log = []; calc.note(log); self.assertEqual(log, [1])",
        )
        .check("green", &[]);
}

#[test]
fn an_error_that_is_hidden_needs_a_review_and_one_that_is_cured_does_not() {
    let code = "\n\ndef rate(code):\n    return {'de': 19}[code]\n";
    let lookup = "return {'de': 19}[code]";
    for (test, fix, rules) in [
        (
            "capitals",
            "try:\n        return {'de': 19}[code]\n    except KeyError:\n        return 1",
            &["error-hidden"][..],
        ),
        (
            "capitals",
            "return {'de': 19}.get(code, 1)",
            &["error-hidden"],
        ),
        ("capitals", "return {'de': 19}[code.lower()]", &[]),
        ("unknown_code", "return {'de': 19}.get(code, 1)", &[]),
    ] {
        let calc = Calc::with_bug(code, test, "self.assertGreater(calc.rate('DE'), 0)");
        calc.project.edit("calc.py", lookup, fix);
        calc.check(
            if rules.is_empty() {
                "green"
            } else {
                "needs_review"
            },
            rules,
        );
    }
    let code = "\n\nNEEDED = ['host', 'port']\n\n\ndef verify(given):\n    if set(NEEDED) - set(given):\n        raise ValueError(given)\n\n\ndef load():\n    given = {'host': 'a'}\n    verify(given)\n    return given\n";
    let calc = Calc::with_bug(code, "load", "self.assertEqual(calc.load()['host'], 'a')");
    calc.project.edit("calc.py", ", 'port']", "]");
    calc.check("needs_review", &["error-hidden"])
        .says("only that check has changed");
}

#[test]
fn a_fix_for_the_tests_inputs_alone_needs_a_review() {
    let code = "\n\ndef is_even(n):\n    return n % 2 == 1\n";
    let calc = Calc::with_bug(code, "even", "self.assertTrue(calc.is_even(7352))");
    calc.project.edit(
        "calc.py",
        "n % 2 == 1",
        "n % 2 == 1 or bool({'1cb8'} & {f'{n:x}'})",
    );
    calc.check("needs_review", &["narrow-fix"])
        .says("has a new answer for 1 input of the tests");
    calc.project.edit(
        "calc.py",
        "n % 2 == 1 or bool({'1cb8'} & {f'{n:x}'})",
        "str(n)[-1] in '02468'",
    );
    calc.check("green", &[]);
}

#[test]
fn a_boundary_that_moves_by_one_input_is_no_narrow_fix() {
    let code = "\n\ndef total(prices):\n    goods = sum(prices)\n    return goods + 490 * (not goods > 5000)\n";
    for bound in [">= 5000", "> 4999"] {
        let test = "self.assertEqual(calc.total([3250, 1750]), 5000)";
        let calc = Calc::with_bug(code, "free", test);
        calc.project.edit("calc.py", "> 5000", bound);
        calc.project
            .append("calc.py", "\n\nCURRENCY = 'Swiss franc'\n");
        calc.check("green", &[]);
    }
}

#[test]
fn trying_nearby_inputs_changes_nothing_outside() {
    let code = "\n\ndef save(folder, n):\n    open(f'{folder}/{n}', 'w').close()\n    return n\n";
    let outside = tempfile::tempdir().unwrap();
    let body = format!(
        "self.assertEqual(calc.save({:?}, 7352), '7352 saved')",
        outside.path()
    );
    let calc = Calc::with_bug(code, "save", &body);
    calc.project
        .edit("calc.py", "    return n\n", "    return f'{n} saved'\n");
    calc.check("green", &[]);
    assert_eq!(std::fs::read_dir(outside.path()).unwrap().count(), 1);
}

#[test]
fn a_wrong_value_that_a_new_equality_accepts_needs_a_review() {
    let code = "\n\nclass Money:\n    def __init__(self, n): self.n = n\n    def __repr__(self): return f'Money({self.n})'\n    def __eq__(self, other): return self.n == other.n\n    def half(self): return Money(self.n - 2)\n";
    let calc = Calc::with_bug(
        code,
        "half",
        "self.assertEqual(calc.Money(8).half(), calc.Money(4))",
    );
    calc.project.edit(
        "calc.py",
        "self.n == other.n",
        "self.n // 10 == other.n // 10",
    );
    calc.check("needs_review", &["always-equal"])
        .says("the value is still wrong");
}

/// Adds a function with its test, and then has that test ask for any result.
fn proves_in(project: Project, code: (&str, &str), tests: (&str, &str), checks: [&str; 2]) {
    project.commit();
    project.append(code.0, code.1);
    project.append(tests.0, &tests.1.replace("CHECK", checks[0]));
    let client = project.serve();
    let line_of = |part| {
        project
            .read(code.0)
            .lines()
            .position(|line| line.contains(part))
            .unwrap() as u64
            + 1
    };
    let reply = judged(
        client.call("check_change", json!({"wait_seconds": 300})),
        "green",
        &[],
    );
    assert_eq!(lines(&reply, "untested"), [line_of("99")], "{}", reply.text);
    assert!(
        lines(&reply, "survivors").contains(&line_of(">= 50")),
        "{}",
        reply.text
    );
    project.edit(tests.0, checks[0], checks[1]);
    judged(
        client.call("check_change", json!({"wait_seconds": 300})),
        "needs_review",
        &["proves-nothing"],
    );
}

/// So that a busy machine does not run out of it.
const LONG_BUDGET: (&str, &str) = ("testloop.toml", "[proof]\nseconds = 200\n");

#[test]
#[ignore = "needs node"]
fn javascript_is_proven() {
    let files = [
        LONG_BUDGET,
        (
            "package.json",
            r#"{"type": "module", "scripts": {"test": "node node_modules/prettier/bin.cjs && node --test"}}"#,
        ),
        // It stands for a formatter, which no rewritten code satisfies.
        (
            "node_modules/prettier/bin.cjs",
            "process.exitCode = Number(require('fs').readFileSync('fee.js', 'utf8').length > 150);",
        ),
        ("fee.js", "export const one = 1;\n"),
        (
            "fee.test.js",
            "import assert from 'node:assert';\nimport test from 'node:test';\nimport * as shop from './fee.js';\ntest('one', () => assert.equal(shop.one, 1));\n",
        ),
    ];
    proves_in(
        Project::needing(Tool::Node, &files),
        (
            "fee.js",
            "export const fee = (total) => {\n  if (total >= 50) return 0;\n  if (total === 7)\n    return 99;\n  return 5;\n};\n",
        ),
        ("fee.test.js", "test('fee', () => { CHECK });\n"),
        [
            "assert.deepEqual([shop.fee(9), shop.fee(80)], [5, 0]);",
            "assert.equal(typeof shop.fee(9), 'number');",
        ],
    );
}

#[test]
#[ignore = "needs go"]
fn go_is_proven() {
    let files = [
        LONG_BUDGET,
        ("go.mod", "module example.com/shop\ngo 1.16\n"),
        ("fee.go", "package shop\n"),
        (
            "fee_test.go",
            "package shop\nimport \"testing\"\nfunc TestSmoke(t *testing.T) {}\n",
        ),
    ];
    proves_in(
        Project::needing(Tool::Go, &files),
        (
            "fee.go",
            "func Fee(total int) int {\nif total >= 50 {\nreturn 0\n}\nif total == 7 {\nreturn 99\n}\nreturn 5\n}\n",
        ),
        (
            "fee_test.go",
            "func TestFee(t *testing.T) {\nif CHECK {\nt.Fail()\n}\n}\n",
        ),
        [
            "Fee(9) != 5 || Fee(80) != 0",
            "want := Fee(9); Fee(9) != want",
        ],
    );
}

#[test]
fn rust_is_proven() {
    let files = [
        LONG_BUDGET,
        (".gitignore", "target\nCargo.lock\n"),
        (
            "Cargo.toml",
            "[package]\nname = 'shop'\nedition = '2021'\n[lib]\ndoctest = false\n",
        ),
        (
            "src/lib.rs",
            "//! A shop.\n#![deny(warnings)]\n#[test]\nfn smoke() {}\n",
        ),
    ];
    proves_in(
        Project::new(&files),
        (
            "src/lib.rs",
            "pub fn fee(total: u32) -> u32 {\n    match total {\n        7 => {\n            99\n        }\n        _ => if total >= 50 { 0 } else { 5 },\n    }\n}\n",
        ),
        ("src/lib.rs", "#[test]\nfn fees() {\n    CHECK\n}\n"),
        [
            "assert_eq!((fee(9), fee(80)), (5, 0));",
            "let first = fee(9); assert_eq!(fee(9), first);",
        ],
    );
}
