//! check_change, and cycles under git, on a small unittest project with one bug.

mod behaviour;
mod check;
mod git;
mod proof;

use serde_json::{Value, json};

use crate::support::{Client, Project, Reply};

const CODE: &str = "def add(a, b):
    return a - b


def neg(a):
    return -a
";
const TESTS: &str = "import unittest
from calc import add, neg


class T(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)

    def test_neg(self):
        self.assertEqual(neg(2), -2)
        self.assertEqual(neg(-7), 7)
";
const ADD: &str = "unittest::test_calc.py::T::test_add";
const NEG: &str = "unittest::test_calc.py::T::test_neg";
const FIX: &str = "sed -i 's/a - b/a + b/' calc.py";
const WEAKEN: &str = "sed -i '/neg(-7)/d' test_calc.py";
const NEW_TEST: &str = r"printf '\n    def test_zero(self):\n        self.assertEqual(add(0, 4), 4)\n' >> test_calc.py";
/// `neg` drops the sign, and its test follows.
const NEW_BEHAVIOUR: &str =
    "sed -i 's/return -a/return abs(a)/' calc.py; sed -i 's/neg(2), -2/neg(2), 2/' test_calc.py";

struct Calc {
    project: Project,
    client: Client,
}

impl Calc {
    /// Committed on `main`, with `test_add` red.
    fn new() -> Self {
        let files = [
            ("calc.py", CODE),
            ("test_calc.py", TESTS),
            (".gitignore", "__pycache__\n"),
        ];
        let mut project = Project::new(&files);
        for role in ["AUTHOR", "COMMITTER"] {
            project = project
                .with_env(&format!("GIT_{role}_NAME"), "t")
                .with_env(&format!("GIT_{role}_EMAIL"), "t@example.com");
        }
        // An edit that keeps a file's size and second would be hidden by its bytecode.
        let project = project.with_env("PYTHONDONTWRITEBYTECODE", "1");
        project.commit();
        Self {
            client: project.serve(),
            project,
        }
    }

    fn green() -> Self {
        let calc = Self::new();
        calc.shell(&[FIX, "git commit -qam fix"]);
        calc
    }

    #[track_caller]
    fn shell(&self, commands: &[&str]) -> &Self {
        self.project.run("sh", &["-ec", &commands.join("\n")]);
        self
    }

    #[track_caller]
    fn cycle(&self, action: &str) -> Reply {
        self.client.call("test_cycle", json!({"action": action}))
    }

    #[track_caller]
    fn check(&self, verdict: &str, rules: &[&str]) -> Reply {
        self.check_with(json!({}), verdict, rules)
    }

    #[track_caller]
    fn check_with(&self, arguments: Value, verdict: &str, rules: &[&str]) -> Reply {
        judged(self.client.call("check_change", arguments), verdict, rules)
    }

    #[track_caller]
    fn finish(&self, verdict: &str, rules: &[&str]) -> Reply {
        judged(self.cycle("finish"), verdict, rules)
    }
}

#[track_caller]
fn judged(reply: Reply, verdict: &str, rules: &[&str]) -> Reply {
    let mut found = reply.each("findings", "rule");
    found.dedup();
    assert_eq!(found, rules, "{}", reply.text);
    reply.has("verdict", verdict);
    assert!(
        verdict != "green" || reply.text.len() <= 1000,
        "{}",
        reply.text
    );
    reply
}
