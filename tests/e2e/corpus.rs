//! Reports written by real tools, from a folder with an `expected.tsv` of their counts.

use serde_json::json;

use crate::support::Project;

#[test]
#[ignore = "needs a folder of public reports, named by TESTLOOP_REPORT_CORPUS"]
fn public_reports_give_their_expected_counts() {
    let corpus =
        std::env::var("TESTLOOP_REPORT_CORPUS").expect("TESTLOOP_REPORT_CORPUS names the folder");
    let project = Project::new(&[]);
    project.run("cp", &["-r", "--no-preserve=mode", &corpus, "corpus"]);
    let client = project.serve();
    let table = project.read("corpus/expected.tsv");
    let rows: Vec<Vec<_>> = table
        .lines()
        .skip(1)
        .map(|line| line.split('\t').collect())
        .collect();
    let mismatch = |row: &Vec<&str>| {
        let reply = client.call(
            "classify_result",
            json!({"report": format!("corpus/{}", row[0])}),
        );
        let counts = ["total", "passed", "failed", "errored", "skipped"]
            .map(|name| reply["counts"][name].to_string());
        let is_clean = row[7] != "yes"
            && !row[9].contains("not green")
            && row[3] != "0"
            && row[4..6] == ["0", "0"];
        // A pass after failed attempts counts as passed, and is not green.
        let should_be_green = is_clean && !row[9].contains("flakyFailure");
        let is_right = (row[2] == "-" || counts == row[2..7])
            && (reply["verdict"] == "green") == should_be_green;
        (!is_right).then(|| {
            format!(
                "{} should be {:?}: {}",
                row[0],
                &row[2..7],
                reply.text.lines().take(2).collect::<String>()
            )
        })
    };
    assert!(rows.len() > 50);
    assert_eq!(
        rows.iter()
            .filter_map(mismatch)
            .collect::<Vec<_>>()
            .join("\n"),
        ""
    );
}
