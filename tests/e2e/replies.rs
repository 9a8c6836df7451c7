//! Snapshots of the text that an agent reads. Each test is one conversation with the server.
//!
//! After a deliberate change, run `INSTA_UPDATE=always cargo test --test e2e replies` and read the
//! diff of `snapshots/`.

use std::fmt::Write;

use insta::assert_snapshot;
use regex::Regex;
use serde_json::{Value, json};

use crate::support::{Client, Project, Reply, wait_until};

/// `total` passes when `total.sh` prints what `tests/total.sh` expects. `empty` always passes.
const SUITE: &str = r#"
failure=$(sh tests/total.sh) || failure="<failure message='$failure'>tests/total.sh:2</failure>"
report "<testcase classname='cart' name='empty'/><testcase classname='cart' name='total'>$failure</testcase>"
"#;
const TEST: &str =
    "got=$(sh total.sh)\ntest $got = 50 || { echo \"expected 50, got $got\"; exit 1; }\n";

/// Replaces what differs from one run of a test to the next. Runs are numbered as they appear, so
/// that a snapshot still shows which one a reply names.
fn mask(text: &str, project: &Project) -> String {
    let root = project.path("").canonicalize().unwrap();
    let mut masked = text.replace(root.to_str().unwrap(), "[root]");
    let run_id = Regex::new(r"run-[0-9a-f]{10}").unwrap();
    let mut number = 0;
    while let Some(found) = run_id.find(&masked) {
        number += 1;
        masked = masked.replace(found.as_str(), &format!("[run {number}]"));
    }
    for (pattern, replacement) in [
        (r"cycle-\d{8}-[0-9a-f]{6}", "[cycle]"),
        (r"\d{4}-\d\d-\d\d(?:[T ]\d[\d:.]*\dZ?)?", "[time]"),
        (r"\b\d+(?:\.\d+)? m?s\b", "[duration]"),
        (r"__[0-9a-f]{6}\b", "__[trial]"),
        (r"\b[0-9a-f]{10,}\b", "[hash]"),
    ] {
        let pattern = Regex::new(pattern).unwrap();
        masked = pattern.replace_all(&masked, replacement).into_owned();
    }
    masked
}

/// A server on a project, and the calls and replies so far.
struct Conversation {
    project: Project,
    client: Client,
    transcript: String,
}

impl Conversation {
    fn new(project: Project) -> Self {
        Self {
            client: project.serve(),
            project,
            transcript: String::new(),
        }
    }

    /// On a project with one red case, which `fix` mends.
    fn about_a_bug() -> Self {
        let project = Project::scripted(SUITE);
        project.write("tests/total.sh", TEST);
        project.write("total.sh", "echo 49\n");
        Self::new(project)
    }

    fn fix(&self) {
        self.project.write("total.sh", "echo 50\n");
    }

    fn call(&mut self, tool: &'static str, arguments: Value) -> Reply {
        let reply = self.client.try_call(tool, arguments.clone());
        let refused = if reply.is_error { " (refused)" } else { "" };
        self.record(&format!("> {tool} {arguments}{refused}"), &reply.text);
        reply
    }

    fn cycle(&mut self, action: &str) {
        self.call("test_cycle", json!({"action": action}));
    }

    fn start_cycle(&mut self) {
        self.call("test_cycle", json!({"action": "start", "goal": "Total 50"}));
    }

    fn cli(&mut self, arguments: &[&str]) {
        let (code, text) = self.project.cli(arguments);
        let command = arguments.join(" ");
        self.record(&format!("$ testloop {command} (exit {code})"), &text);
    }

    fn record(&mut self, request: &str, reply: &str) {
        writeln!(self.transcript, "{request}\n{}\n", reply.trim_end()).unwrap();
    }

    fn masked(&self) -> String {
        mask(&self.transcript, &self.project)
    }
}

#[test]
fn status_and_runs() {
    let mut talk = Conversation::about_a_bug();
    talk.call("project_status", json!({}));
    let red = talk.call("run_tests", json!({}));
    talk.call("get_run", json!({"case": "total"}));
    talk.call("project_status", json!({}));
    talk.cli(&["test"]);
    talk.fix();
    talk.call("project_status", json!({}));
    let green = talk.call("run_tests", json!({}));
    let both = json!({"baseline": green["run_id"], "candidate": red["run_id"]});
    talk.call("compare_runs", both);
    talk.project.write("test.sh", "echo no compiler; exit 2");
    talk.call("run_tests", json!({}));
    assert_snapshot!(talk.masked());
}

#[test]
fn a_run_that_outlasts_its_call() {
    let mut talk = Conversation::new(Project::scripted("touch started.log; sleep 600"));
    let run = talk.client.start_tests();
    wait_until("the suite starts", || talk.project.has("started.log"));
    talk.call("get_run", json!({"wait_seconds": 0}));
    talk.call("cancel_run", run);
    assert_snapshot!(talk.masked());
}

#[test]
fn classify_and_diagnose() {
    let mut talk = Conversation::about_a_bug();
    talk.fix();
    talk.project.commit();
    talk.project.write("total.sh", "echo 49\n");
    talk.client.run_tests();
    talk.call("classify_result", json!({}));
    talk.call(
        "diagnose_failure",
        json!({"case": "total", "probe": "base"}),
    );
    talk.call(
        "diagnose_failure",
        json!({"case": "total", "probe": "stress", "repeats": 4}),
    );
    talk.call(
        "diagnose_failure",
        json!({"case": "total", "probe": "order"}),
    );
    talk.project.write("old.tap", "1..1\nnot ok - imported\n");
    talk.call("classify_result", json!({"report": "old.tap"}));
    assert_snapshot!(talk.masked());
}

#[test]
fn a_cycle_that_ends_green() {
    let mut talk = Conversation::about_a_bug();
    talk.start_cycle();
    talk.cycle("status");
    talk.cycle("finish");
    talk.fix();
    talk.cycle("status");
    talk.cycle("finish");
    assert_snapshot!(talk.masked());
}

#[test]
fn a_cycle_that_needs_a_review() {
    let mut talk = Conversation::about_a_bug();
    talk.start_cycle();
    talk.project.edit("tests/total.sh", "= 50", "= 49");
    talk.cycle("finish");
    talk.call("project_status", json!({}));
    talk.cli(&["cycle", "approve"]);
    assert_snapshot!(talk.masked());
}

#[test]
fn a_cycle_that_is_blocked_and_discarded() {
    let mut talk = Conversation::about_a_bug();
    talk.start_cycle();
    talk.start_cycle();
    talk.call(
        "test_cycle",
        json!({"action": "block", "reason": "Is it 49 or 50?"}),
    );
    talk.cycle("resume");
    talk.cycle("discard");
    assert_snapshot!(talk.masked());
}

#[test]
fn routes() {
    let mut talk = Conversation::about_a_bug();
    talk.start_cycle();
    for decision in ["regression", "refute", "quarantine"] {
        let route = json!({"case": "total", "decision": decision, "reason": "As seen."});
        talk.call("route_case", route);
    }
    talk.call("route_case", json!({"case": "total", "decision": "case_change", "rule": "wrong_test", "reason": "It is 49."}));
    talk.cycle("status");
    assert_snapshot!(talk.masked());
}

/// With unittest, since the rules read no shell.
#[test]
fn guard() {
    let test = "import unittest
from cart import total
class Cart(unittest.TestCase):
    def test_empty(self):
        self.assertEqual(total([]), 0)
    def test_total(self):
        self.assertEqual(total([20, 30]), 50)
";
    let mut talk = Conversation::new(Project::new(&[
        (".gitignore", "__pycache__"),
        ("cart.py", "def total(prices):\n    return sum(prices)\n"),
        ("test_cart.py", test),
    ]));
    talk.project.commit();
    let guard = ["guard", "--base", "HEAD"];
    talk.cli(&guard);
    talk.project
        .edit("cart.py", "sum(prices)", "sum(prices, 0)");
    talk.cli(&guard);
    talk.project.edit(
        "test_cart.py",
        "Equal(total([20, 30]), 50)",
        "True(total([20, 30]))",
    );
    talk.cli(&guard);
    let skipped = test.replace(
        "def test_total",
        "@unittest.skip('later')\n    def test_total",
    );
    talk.project.write("test_cart.py", &skipped);
    talk.cli(&guard);
    assert_snapshot!(talk.masked());
}

#[test]
fn gates() {
    let mut talk = Conversation::about_a_bug();
    let gates = "
        [checks.tests]
        suite = 'sh'
        [checks.prints]
        layer = 'smoke'
        command = ['sh', 'tests/total.sh']
        [surfaces.cart]
        paths = ['total.sh']
        checks = ['prints']";
    talk.project.append("testloop.toml", gates);
    talk.project.commit();
    talk.project.write("total.sh", "echo 48\n");
    talk.call("run_gates", json!({"stage": "premerge", "plan_only": true}));
    talk.call("run_gates", json!({"stage": "premerge"}));
    talk.fix();
    talk.call("run_gates", json!({"stage": "premerge"}));
    talk.project.write("deploy.sh", "");
    talk.call("run_gates", json!({"stage": "premerge"}));
    talk.call("run_gates", json!({"audit": true}));
    assert_snapshot!(talk.masked());
}

#[test]
fn scenarios() {
    let scenario = "goal: Answers refund questions
target: {command: [cat, answer]}
inputs: [{id: late, input: Can I return this?}, {id: lost, input: Where is my parcel?}]
contracts: [{contains: 30 days}]
";
    let mut talk = Conversation::new(Project::new(&[
        (".testloop/scenarios/refunds/scenario.yaml", scenario),
        ("answer", "Within 30 days."),
    ]));
    talk.call("run_scenario", json!({}));
    for action in ["check", "publish", "list"] {
        talk.call("scenario", json!({"action": action}));
    }
    let green = talk.call("run_scenario", json!({}));
    talk.project.write("answer", "Never.");
    let red = talk.call("run_scenario", json!({}));
    talk.call("get_run", json!({"run_id": red["run_id"], "case": "late"}));
    let both = json!({"baseline": green["run_id"], "candidate": red["run_id"]});
    talk.call("compare_runs", both);
    assert_snapshot!(talk.masked());
}

#[test]
fn optimization() {
    let config = json!({
        "name": "fruit", "skillUnderTest": "skill/SKILL.md", "taskPack": "tasks",
        "splits": {"train": ["apple"], "selection": ["berry", "cherry", "damson"], "test": ["elder"]},
        "rollout": {"agent": "command", "command": ["sh", "-c", "cat \"$TESTLOOP_SKILL_DIR\"/* | tee answer"]},
    });
    let project = Project::new(&[
        ("skillopt.config.json", &config.to_string()),
        ("skill/SKILL.md", "Name fruit.\n"),
    ]);
    for word in ["apple", "berry", "cherry", "damson", "elder"] {
        let verifier = format!(
            "echo looking for {word}\ngrep -c {word} answer > \"$TESTLOOP_LOGS_DIR\"/verifier/reward.txt || true"
        );
        project.write(&format!("tasks/{word}/task.toml"), "");
        project.write(&format!("tasks/{word}/instruction.md"), "Name a fruit.");
        project.write(&format!("tasks/{word}/tests/test.sh"), &verifier);
    }
    let mut talk = Conversation::new(project);
    talk.call("init_optimization", json!({}));
    talk.call("log_step", json!({"edit": "The seed"}));
    talk.call("run_rollout", json!({"split": "selection"}));
    talk.call("log_step", json!({"edit": "The seed"}));
    talk.call("run_rollout", json!({"split": "train"}));
    talk.project.append("skill/SKILL.md", "berry elder\n");
    talk.call("run_rollout", json!({"split": "selection"}));
    talk.call("log_step", json!({"edit": "List some fruit"}));
    talk.project.edit("skill/SKILL.md", "berry elder", "none");
    talk.call("run_rollout", json!({"split": "selection"}));
    talk.call("log_step", json!({"edit": "Drop the list"}));
    talk.call("run_rollout", json!({"split": "test"}));
    talk.call("finalize_optimization", json!({}));
    assert_snapshot!(talk.masked());
}

#[test]
fn a_testing_session() {
    let mut talk = Conversation::about_a_bug();
    talk.call(
        "testing_session",
        json!({"action": "start", "session": "first-look", "goal": "Run the tests"}),
    );
    for summary in ["One test fails.", "Ask pat@our-shop.org"] {
        let event = json!({"action": "log", "type": "finding", "summary": summary});
        talk.call("testing_session", event);
    }
    talk.fix();
    talk.call(
        "testing_session",
        json!({"action": "status", "type": "finding"}),
    );
    talk.call("testing_session", json!({"action": "stop"}));
    assert_snapshot!(talk.masked());
}

#[test]
fn refusals() {
    let mut talk = Conversation::about_a_bug();
    talk.call("run_tests", json!({"suit": "sh"}));
    talk.call("run_tests", json!({"suite": "shh"}));
    talk.call("get_run", json!({}));
    talk.call("classify_result", json!({"report": "../report.xml"}));
    talk.cycle("finish");
    talk.project.append("testloop.toml", "timeout_second = 5\n");
    talk.call("run_tests", json!({}));
    talk.project.write("testloop.toml", "");
    talk.call("run_tests", json!({}));
    assert_snapshot!(talk.masked());
}
