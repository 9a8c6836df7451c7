use super::*;
use crate::base::workspace::Workspace;

/// Each trial as `id outcome`, then the fault.
pub(super) fn read(report: impl AsRef<[u8]>) -> (Vec<RunnerTrial>, String) {
    let workspace = Workspace::locate(Some(env!("CARGO_MANIFEST_DIR").as_ref())).unwrap();
    let mut trials = Vec::new();
    let mut take = |trial| {
        trials.push(trial);
        Ok(())
    };
    let fault = ReportReader::new(Places::new(&workspace, workspace.root()), &mut take)
        .read_from(report.as_ref())
        .unwrap();
    let lines: Vec<_> = trials
        .iter()
        .map(|trial| format!("{} {}", trial.case, trial.outcome))
        .chain(fault.map(|fault| format!("! {fault}")))
        .collect();
    (trials, lines.join("; "))
}

#[track_caller]
pub(super) fn check(report: &str, expected: &str) {
    assert_eq!(read(report).1, expected);
}

fn suite(cases: &str) -> String {
    format!("<testsuite>{cases}</testsuite>")
}

/// Events of package `p`, each written as `action test output`.
fn go(events: &[&str]) -> String {
    let mut stream = String::new();
    for event in events {
        let mut parts = event.splitn(3, ' ');
        let action = parts.next().unwrap_or_default();
        let test = parts.next().unwrap_or_default();
        let output = format!("{}\n", parts.next().unwrap_or_default());
        let json =
            serde_json::json!({"Action": action, "Package": "p", "Test": test, "Output": output});
        stream += &format!("{json}\n");
    }
    stream
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn surefires_retries_are_an_outcome_vector() {
    check(
        &suite("<testcase name='a'><flakyFailure/><flakyError/></testcase>"),
        "a fail; a error; a pass",
    );
    check(
        &suite("<testcase name='a'><failure/><rerunFailure/></testcase>"),
        "a fail; a fail",
    );
}

#[test]
fn a_header_is_only_a_cross_check() {
    check(
        "<testsuite tests='4' failures='0'><testcase name='a'/></testsuite>",
        "a pass",
    );
    check(
        "<testsuite failures='1'><testcase name='a'/></testsuite>",
        "a pass; ! its header counts failures that none of its cases shows",
    );
}

#[test]
fn pytests_empty_duplicates_are_failed_attempts() {
    let cases = "<testcase name='a'/><testcase name='a'/><testcase name='b'/><testcase name='b'><failure/></testcase>";
    check(
        &format!("<testsuite name='pytest'>{cases}</testsuite>"),
        "pytest::a fail; pytest::a pass; pytest::b fail; pytest::b fail",
    );
}

#[test]
fn cases_are_found_at_any_depth_under_either_root() {
    check(
        "<testsuites><testsuite name='o'><testsuite name='i'><testcase name='a'/></testsuite><testcase name='b'><skipped/></testcase></testsuite><testcase name='c'/></testsuites>",
        "i::a pass; o::b skip; c pass",
    );
    check(
        &suite("<testcase name='a &amp; b'><failure/><error/></testcase>"),
        "a & b error",
    );
}

#[test]
fn control_characters_raw_or_escaped_are_tolerated() {
    for escape in ["\x1b", "&#27;"] {
        let (trials, summary) = read(suite(&format!(
            "<testcase name='a'><failure message='{escape}[1mbad\x07'>{escape}[</failure></testcase>"
        )));
        assert_eq!(
            (
                summary.as_str(),
                trials[0].failure.as_ref().unwrap().message.as_str()
            ),
            ("a fail", "bad")
        );
    }
}

#[test]
fn namesakes_are_kept_apart() {
    let cases = "<testcase classname='A' name='t'><failure/></testcase><testcase classname='B' name='t'/><testcase classname='A' name='t'/>";
    check(&suite(cases), "A::t fail; B::t pass; A::t #2 pass");
}

#[test]
fn huge_cdata_output_and_strings_are_capped() {
    let flood = "x".repeat(2 << 20);
    for report in [
        suite(&format!(
            "<testcase name='a'><failure><![CDATA[{flood}]]></failure></testcase>"
        )),
        suite(&format!(
            "<testcase name='a'><failure/><system-out>{flood}</system-out></testcase>"
        )),
        format!(
            r#"{{"testResults":[{{"assertionResults":[{{"status":"failed","failureMessages":["\"é{flood}\\"]}}]}}]}}"#
        ),
    ] {
        let (trials, summary) = read(report);
        assert!(
            summary.ends_with(" fail") && trials[0].output.len() < 2 * OUTPUT_BYTES,
            "{summary}"
        );
    }
}

#[test]
fn a_bad_duration_is_unknown() {
    let (trials, summary) = read(suite(
        "<testcase name='a' time='2,120.5'/><testcase name='b' time='-1'/><testcase name='c' time='1e-1'/>",
    ));
    assert_eq!(summary, "a pass; b pass; c pass");
    assert_eq!(
        trials
            .iter()
            .map(|trial| trial.duration_ms)
            .collect::<Vec<_>>(),
        [None, None, Some(100)]
    );
}

#[test]
fn a_suite_or_a_file_that_failed_to_run_is_red() {
    check(
        "<testsuite name='s' tests='0'><error message='no'/></testsuite>",
        "s::(suite) error",
    );
    check(
        r#"{"success":false,"testResults":[{"assertionResults":[],"name":"a.js","status":"failed","message":"no"}]}"#,
        "a.js error",
    );
}

#[test]
fn a_go_package_that_does_not_build_is_red_in_old_and_new_versions() {
    let new = r#"{"ImportPath":"p [p.test]","Action":"build-output","Output":"./a.go:3:1: undefined: x\n"}
{"Action":"fail","Package":"p","FailedBuild":"p [p.test]"}"#;
    assert_eq!(
        read(new).0[0].failure.as_ref().unwrap().message,
        "undefined: x"
    );
    let errors = "# p_test [p.test]\np/a.go:1:1: of p\n# q [q.test]\nq/a.go:1:1: of q\n";
    let as_events = go(&["output  FAIL\tp [build failed]", "fail"]);
    let (trials, summary) = read(format!("{errors}FAIL\tq [build failed]\n{as_events}"));
    assert_eq!(summary, "q error; p error");
    let messages = trials
        .into_iter()
        .map(|trial| trial.failure.unwrap().message);
    assert_eq!(Vec::from_iter(messages), ["of q", "of p"]);
}

#[test]
fn a_go_test_that_started_and_never_ended_is_errored() {
    check(
        &go(&["run A", "run A/x", "output A/x panic: boom", "fail"]),
        "p::A/x error",
    );
    check(
        &go(&["run A"]),
        "p::A error; ! it ends before the result of p",
    );
}

#[test]
fn a_go_time_out_attached_to_a_passed_test_is_kept() {
    let (trials, summary) = read(go(&[
        "run A",
        "pass A",
        "run B",
        "output A panic: test timed out after 1s",
        "fail",
    ]));
    assert_eq!(summary, "p::A pass; p::B error");
    assert!(
        trials[1]
            .failure
            .as_ref()
            .unwrap()
            .message
            .contains("timed out")
    );
}

#[test]
fn trx_results_are_counted_and_an_aborted_run_is_a_fault() {
    let trx = |results: &str| {
        format!("<TestRun><Results>{results}</Results><ResultSummary outcome='Aborted'/></TestRun>")
    };
    check(
        &trx(
            "<UnitTestResult testName='a' outcome='NotExecuted'/><UnitTestResult testName='b' outcome='Timeout'/>",
        ),
        "a skip; b error",
    );
    check(
        &trx("<UnitTestResult testName='a' outcome='Passed'/>"),
        "a pass; ! the run's outcome is Aborted, and none of its tests failed",
    );
}

#[test]
fn a_failure_gives_its_values_and_its_place_in_the_project() {
    let (trials, _) = read(suite(
        "<testcase name='a'><failure type='AssertionFailedError' message='expected: &lt;1> but was: &lt;2>'>at lib (/elsewhere/lib.rs:3)\nat main (src/main.rs:2)</failure></testcase>",
    ));
    let failure = trials[0].failure.as_ref().unwrap();
    assert_eq!(
        (failure.expected.as_deref(), failure.actual.as_deref()),
        (Some("1"), Some("2"))
    );
    assert_eq!(
        failure.location.as_ref().unwrap().to_string(),
        "src/main.rs:2"
    );
}

#[test]
fn a_report_that_cannot_be_trusted_says_why() {
    for (report, cause) in [
        (String::new(), "empty"),
        ("hello".to_owned(), "no known report format"),
        ("<html/>".to_owned(), "root is <html>"),
        ("<testsuite><testcase name='a'/>".to_owned(), "cut off"),
        (suite("<testcase>"), "well-formed"),
        (
            "<!DOCTYPE x [<!ENTITY a 'b'>]><testsuite/>".to_owned(),
            "DTD",
        ),
        ("<testsuite>".repeat(100_000), "nests"),
        (
            r#"{"testResults":[{"#.to_owned(),
            "not a complete jest report",
        ),
        (r#"{"name":"x"}"#.to_owned(), "no `testResults`"),
    ] {
        assert!(read(&report).1.contains(cause), "{}", read(&report).1);
    }
}

#[test]
fn each_format_reads_the_same_however_it_was_saved() {
    for report in [
        suite("\n<testcase name='é'><failure>one\ntwo</failure></testcase>\n"),
        "1..1\nnot ok 1 - é\n# one\n".to_owned(),
        go(&["run é", "fail é", "fail"]),
        "{\"testResults\":\n[{\"assertionResults\":[{\"title\":\"é\",\"status\":\"failed\"}]}]}"
            .to_owned(),
    ] {
        let windows = format!("\u{feff}{}", report.replace('\n', "\r\n"));
        let little = utf16(&windows);
        let big: Vec<u8> = windows.encode_utf16().flat_map(u16::to_be_bytes).collect();
        assert!(read(&report).1.ends_with("é fail"));
        for saved in [windows.as_bytes(), &little, &big] {
            assert_eq!(read(saved), read(&report));
        }
    }
}

#[track_caller]
fn check_not_green(parts: [&[u8]; 2]) {
    let summary = read(parts.concat()).1;
    let is_unreadable = summary.contains('!');
    assert!(is_unreadable || summary.contains("fail"), "{summary}");
}

#[test]
fn a_report_that_is_half_utf_16_is_never_green() {
    let jest = r#"{"testResults":[{"assertionResults":[{"status":"STATUS"}]}]}"#;
    for (passing, failing) in [
        (
            go(&["run A", "pass A", "pass"]),
            go(&["run B", "fail B", "fail"]),
        ),
        ("1..1\nok 1\n".to_owned(), "not ok 2\n".to_owned()),
        (
            suite("<testcase name='a'/>"),
            suite("<testcase name='b'><failure/></testcase>"),
        ),
        (
            jest.replace("STATUS", "passed"),
            jest.replace("STATUS", "failed"),
        ),
    ] {
        check_not_green([passing.as_bytes(), &utf16(&failing)]);
        check_not_green([passing.as_bytes(), &utf16(&format!("\u{feff}{failing}"))]);
        check_not_green([&utf16(&format!("\u{feff}{passing}")), failing.as_bytes()]);
    }
}

#[test]
fn a_failure_after_another_line_ending_or_a_byte_order_mark_is_not_lost() {
    let passing = go(&["run A", "pass A", "pass"]);
    let failing = go(&["run B", "fail B", "fail"]);
    for ending in ["\r", ",\n"] {
        check_not_green([passing.as_bytes(), failing.replace('\n', ending).as_bytes()]);
    }
    check_not_green([b"1..1\nok 1\r", b"not ok 2\r"]);
    check_not_green([b"1..1\nok 1\n", "\u{feff}not ok 2\n".as_bytes()]);
}
