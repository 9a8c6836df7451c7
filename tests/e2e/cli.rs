use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use crate::support::{Project, wait_for_output, wait_until};

#[test]
#[ignore = "needs pytest"]
fn exit_codes_follow_the_verdict() {
    let project = Project::pytest(&[
        (
            "test_a.py",
            "def test_good(): pass\ndef test_bad(): assert 0",
        ),
        ("test_none.py", ""),
    ]);
    for (arguments, code, text) in [
        (&["test", "test_good"][..], 0, "green: 1 passed"),
        (&["test"], 1, "`testloop test --only-failed`"),
        (&["classify"], 1, "real_defect"),
        (&["show", "--case", "test_bad"], 0, "assert 0"),
        (&["status"], 0, "Latest run: red"),
        (&["test", "--reruns", "1"], 2, "bad-argument"),
        (&["test", "--no-such-flag"], 2, "--no-such-flag"),
        (&["test", "test_none.py"], 3, "nothing-ran"),
        (&["status", "--root", "nowhere"], 2, "not a folder"),
        (
            &["serve", "--http", "0.0.0.0:0", "--no-auth"],
            2,
            "loopback",
        ),
    ] {
        let (exit, output) = project.cli(arguments);
        assert!(
            exit == code && output.contains(text),
            "{arguments:?} gave {exit}: {output}"
        );
    }
}

#[test]
fn json_output_is_the_mcp_result() {
    let project = Project::scripted("report '<testcase name=\"a\"/>'");
    let printed: Value = serde_json::from_str(&project.cli(&["test", "--json"]).1).unwrap();
    assert_eq!(
        printed,
        project
            .serve()
            .call("get_run", serde_json::json!({}))
            .fields
    );
}

#[test]
fn progress_shows_on_a_terminal_only() {
    let project =
        Project::scripted("sleep 1; report '<testcase name=\"a\"/>'").with_env("TERM", "xterm");
    let on_terminal = "import pty, sys; pty.spawn([sys.argv[1], 'test'])";
    assert!(
        project
            .run(
                "python3",
                &["-c", on_terminal, env!("CARGO_BIN_EXE_testloop")]
            )
            .contains("running sh")
    );
    assert!(!project.cli(&["test"]).1.contains("running sh"));
}

#[test]
fn ctrl_c_cancels_the_run() {
    let project = Project::scripted("touch started; sleep 600");
    let child = project
        .testloop(&["test"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    wait_until("the suite starts", || project.has("started"));
    kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
    let output = wait_for_output(child);
    assert_eq!(output.status.code(), Some(3));
    assert!(String::from_utf8_lossy(&output.stdout).contains("cancelled"));
}

#[test]
fn the_demo_passes() {
    let (exit, output) = Project::new(&[]).cli(&["demo"]);
    assert!(exit == 0 && output.contains("The demo passed."), "{output}");
}

#[test]
fn advice_names_commands_and_a_tests_own_name_stays() {
    let test = "import unittest\n\n\nclass T(unittest.TestCase):\n    def test_a(self):\n        self.fail('run_tests')\n";
    let project = Project::new(&[("test_a.py", test)]);
    assert!(
        project
            .cli(&["classify"])
            .1
            .contains("Call `testloop test` first")
    );
    assert!(
        project
            .cli(&["status"])
            .1
            .contains("Next: `testloop test`.")
    );
    assert!(project.cli(&["test"]).1.contains("test_a.py:6: run_tests"));
}
