//! The gates apply the guard of check_change.

use serde_json::json;

use super::gates;
use crate::support::Project;

const CODE: &str = "def fee(total):\n    return 5 if total < 50 else 0\n";
const TESTS: &str = "import unittest\nfrom shop import fee\n\n\nclass T(unittest.TestCase):\n    def test_fee(self):\n        \
    self.assertEqual(fee(10), 5)\n        self.assertEqual(fee(60), 0)\n";
const CHECKS: [&str; 2] = [
    "suite = 'unittest'",
    "command = ['python3', '-m', 'unittest']",
];

fn shop(check: &str) -> Project {
    let config = format!("proof.seconds = 0\ngates.unmapped = 'warn'\nchecks.tests.{check}");
    let project = Project::new(&[
        (".gitignore", "__pycache__"),
        ("shop.py", CODE),
        ("test_shop.py", TESTS),
        ("testloop.toml", &config),
    ]);
    project.commit();
    project
}

#[test]
fn a_weakened_assertion_needs_review_whether_a_suite_or_a_command_runs_it() {
    for check in CHECKS {
        let project = shop(check);
        project.edit(
            "test_shop.py",
            "assertEqual(fee(10), 5)",
            "assertTrue(fee(10))",
        );
        for stage in ["pr", "premerge"] {
            gates(&project, json!({"stage": stage}))
                .has("verdict", "needs_review")
                .has("findings/0/rule", "test-weakened")
                .has("findings/0/line", 7);
        }
    }
}

#[test]
fn a_declared_change_and_a_renamed_function_pass() {
    for check in CHECKS {
        let project = shop(check);
        project.edit("shop.py", "5 if", "6 if");
        project.edit("test_shop.py", "fee(10), 5", "fee(10), 6");
        gates(&project, json!({})).has("findings/0/rule", "expectation-changed");
        let declaration = json!({"intended": ["test_fee"], "reason": "It is 6 now."});
        project
            .serve()
            .call("check_change", declaration)
            .has("verdict", "green");
        gates(&project, json!({}))
            .has("verdict", "passed")
            .says("It is 6 now.");

        project.commit();
        project.edit("shop.py", "fee(", "cost(");
        project.edit("test_shop.py", " fee\n", " cost\n");
        project.edit("test_shop.py", "(fee(", "(cost(");
        gates(&project, json!({})).has("verdict", "passed");
    }
}
