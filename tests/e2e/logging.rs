//! `TESTLOOP_LOG=debug` tells on stderr why testloop decided as it did.

use crate::support::{Project, output_of};

const TEST: &str = "import unittest
class Cart(unittest.TestCase):
    def test_empty(self):
        self.assertEqual(sum([]), 0)
    def test_total(self):
        self.assertEqual(sum([20, 30]), 50)
";

/// Checks that a command logs a line with all the words when asked to, and otherwise nothing.
#[track_caller]
fn assert_logs(project: &Project, arguments: &[&str], words: &[&str]) {
    let verbose = output_of(project.testloop(arguments).env("TESTLOOP_LOG", "debug"));
    let log = String::from_utf8_lossy(&verbose.stderr);
    let has_the_words = |line: &&str| words.iter().all(|word| line.contains(word));
    let Some(line) = log.lines().find(has_the_words) else {
        panic!("no line has {words:?} in:\n{log}");
    };
    assert!(!String::from_utf8_lossy(&verbose.stdout).contains(line));

    let quiet = output_of(&mut project.testloop(arguments));
    assert_eq!(String::from_utf8_lossy(&quiet.stderr), "");
}

#[test]
fn a_detected_suite_is_logged() {
    let project = Project::new(&[("test_cart.py", TEST)]);
    assert_logs(&project, &["status"], &["unittest"]);
}

#[test]
fn a_file_that_changed_during_a_run_is_logged() {
    let project = Project::scripted("echo '# more' >> cart.py; report '<testcase name=\"a\"/>'");
    project.write("cart.py", "");
    assert_logs(
        &project,
        &["test"],
        &["cart.py", "counted as an edit of an input"],
    );
}

#[test]
fn a_guard_rule_that_fired_is_logged() {
    let project = Project::new(&[(".gitignore", "__pycache__"), ("test_cart.py", TEST)]);
    project.commit();
    project.edit(
        "test_cart.py",
        "Equal(sum([20, 30]), 50)",
        "True(sum([20, 30]))",
    );
    assert_logs(&project, &["guard", "--base", "HEAD"], &["test-weakened"]);
}
