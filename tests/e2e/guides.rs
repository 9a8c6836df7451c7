//! Runs the commands of each guide, from an empty folder and home, and compares what they print.
//!
//! A guide's `sh` blocks make up one script. The `text` block straight after one is its output, and
//! with none it must print nothing. `UPDATE_GUIDES=1` writes the present output into the guides.

use std::path::Path;

use regex::{Captures, Regex};

use crate::support::{Project, output_of};

const END_OF_BLOCK: &str = "END-OF-BLOCK\n";
const BLOCK: &str = r"(?s)```sh\n(?<commands>.*?)```\n(?:\n```text\n(?<output>.*?)```\n)?";

fn replaced(text: &str, pattern: &str, with: &str) -> String {
    let pattern = Regex::new(pattern).unwrap();
    pattern.replace_all(text, with).into_owned()
}

/// Whether bubblewrap works depends on the machine.
fn without_isolation(output: &str) -> String {
    replaced(
        output,
        r", not isolated|(?m)^.*Trials \w+ not isolated.*\n",
        "",
    )
}

/// Without ids and times.
fn steady(output: &str) -> String {
    replaced(
        output,
        r"\b[0-9a-f]{10}\b|__[0-9a-f]{6}\b|\b[0-9.]+ m?s\b",
        "#",
    )
}

fn outputs_of(blocks: &[Captures]) -> Vec<String> {
    let mut script = String::from("exec 2>&1\n");
    for block in blocks {
        script += &format!("{}echo {END_OF_BLOCK}", &block["commands"]);
    }
    let folder = Project::new(&[]);
    let programs = Path::new(env!("CARGO_BIN_EXE_testloop")).parent().unwrap();
    let script = format!("PATH='{}':$PATH\n{script}", programs.display());
    let home = Project::new(&[(
        ".gitconfig",
        "[user]\nname = Reader\nemail = reader@example.com\n",
    )]);
    let mut command = folder.program("sh", &["-c", &script]);
    command
        .env("HOME", home.path(""))
        .env("GIT_CONFIG_GLOBAL", home.path(".gitconfig"));
    let printed = String::from_utf8(output_of(&mut command).stdout).unwrap();
    let outputs: Vec<_> = printed
        .split_terminator(END_OF_BLOCK)
        .map(without_isolation)
        .collect();
    assert_eq!(outputs.len(), blocks.len(), "{printed}");
    outputs
}

fn follow(guide: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("docs/guides/{guide}.md"));
    let page = std::fs::read_to_string(&path).unwrap();
    let pattern = Regex::new(BLOCK).unwrap();
    let blocks: Vec<_> = pattern.captures_iter(&page).collect();
    assert!(blocks.len() > 2, "{guide} has too few commands");
    let mut outputs = outputs_of(&blocks).into_iter();

    if std::env::var_os("UPDATE_GUIDES").is_some() {
        let updated = pattern.replace_all(&page, |block: &Captures| {
            let commands = format!("```sh\n{}```\n", &block["commands"]);
            match outputs.next().unwrap().as_str() {
                "" => commands,
                output => format!("{commands}\n```text\n{output}```\n"),
            }
        });
        std::fs::write(&path, updated.as_bytes()).unwrap();
        panic!("{guide} was updated. Read it, and run the test without UPDATE_GUIDES.");
    }
    for (block, output) in blocks.iter().zip(outputs) {
        let shown = block.name("output").map_or("", |shown| shown.as_str());
        assert_eq!(steady(&output), steady(shown), "{}", &block["commands"]);
    }
}

#[test]
fn check_a_change() {
    follow("check-a-change");
}

#[test]
fn improve_a_skill() {
    follow("improve-a-skill");
}

#[test]
fn test_an_agent() {
    follow("test-an-agent");
}

#[test]
fn gate_a_pull_request() {
    follow("gate-a-pull-request");
}

#[test]
fn record_a_testing_session() {
    follow("record-a-testing-session");
}
