//! Feeds any bytes to the parsers that are ours. The fuzz targets and a seeded test share these.

use std::sync::LazyLock;

use crate::analysis::file_roles::build_file;
use crate::analysis::formats::javascript::Thrown;
use crate::analysis::formats::libtest::Transcript;
use crate::analysis::formats::trace::Reported;
use crate::analysis::formats::{Places, ReportReader, coverage, rust_panic};
use crate::analysis::languages::Outline;
use crate::analysis::languages::javascript::imports::Imports;
use crate::analysis::languages::python::definitions::Definitions;
use crate::analysis::languages::rewriting::{Mark, Program, Spoiling};
use crate::analysis::tasks::{Files, Inventory, shell, sources_of};
use crate::base::types::{Outcome, ProjectPath, RunnerId, RunnerTrial, text};
use crate::base::workspace::Workspace;
use crate::front::hooks::codecs;
use crate::front::setup::Client;
use crate::loops::optimize::Image;
use crate::loops::scenario::{GroundTruth, Pointers, assertions, read_reply};

/// The parsers resolve paths against a project. The folder lasts as long as the process.
struct EmptyProject {
    workspace: Workspace,
    _folder: tempfile::TempDir,
}

static EMPTY_PROJECT: LazyLock<EmptyProject> = LazyLock::new(|| {
    let folder = tempfile::tempdir().expect("a temporary folder");
    EmptyProject {
        workspace: Workspace::locate(Some(folder.path())).expect("it is a folder"),
        _folder: folder,
    }
});

fn places() -> Places<'static> {
    let workspace = &EMPTY_PROJECT.workspace;
    Places::new(workspace, workspace.root())
}

/// JUnit XML, TRX, TAP, go test JSON and jest JSON.
pub fn reports(bytes: &[u8]) {
    let mut has_red = false;
    let mut take = |trial: RunnerTrial| {
        has_red |= trial.outcome.is_red();
        Ok(())
    };
    let mut reader = ReportReader::new(places(), &mut take);
    let fault = reader.read_from(bytes).expect("only storing can fail");
    let red_records = reader.records.red();
    assert!(
        red_records == 0 || has_red || fault.is_some(),
        "a red record was lost"
    );
}

/// libtest's output, panics and stack traces.
pub fn output(bytes: &[u8]) {
    let text = text::decode(bytes);
    for paths_only in [false, true] {
        let mut transcript = Transcript::new(paths_only);
        let names: Vec<_> = text
            .lines()
            .filter_map(|line| transcript.line(line))
            .collect();
        transcript.settle_garbled(&names);
        transcript.agrees_with_summary();
    }
    rust_panic::failure(&text, &places());
    Reported::from_output(&text).into_trial(RunnerId::default(), Outcome::Fail, &places());
    Thrown::from_text(&text).into_trial(RunnerId::default(), Outcome::Fail, None, &places());
}

/// Dockerfiles, ground truth, and coverage and mutation reports.
pub fn files(bytes: &[u8]) {
    let text = text::decode(bytes);
    let _ = Image::parse(&text, &["a", "b/c"]);
    let _ = coverage::lines(&text);
    let _ = coverage::mutants(&text);
    for input in GroundTruth::default().read(&text).unwrap_or_default() {
        assert!(
            input.expected.is_some_and(|expected| !expected.is_empty()),
            "a row expects nothing"
        );
    }
}

/// Workflows, task files and shell scripts, and the test settings of Java's build files.
pub fn tasks(bytes: &[u8]) {
    let text = text::decode(bytes);
    let names = ".github/workflows/a.yml .gitlab-ci.yml Makefile justfile tox.ini noxfile.py package.json lint.sh";
    let paths: Vec<ProjectPath> = names.split(' ').map(Into::into).collect();
    let read = |wanted: &str| {
        paths
            .iter()
            .any(|path| *path == wanted)
            .then(|| text.to_string())
    };
    let files = Files {
        paths: &paths,
        read: &read,
    };
    for task in Inventory::of(&files, &[]).tasks {
        assert!(!task.command.is_empty(), "a check has no command");
    }
    sources_of(&files, "", &shell::as_argv("sh lint.sh"));
    for name in ["pom.xml", "build.gradle"] {
        let file = build_file(&name.into()).expect("it is a build file");
        (file.test_settings)(&text);
    }
}

/// What agents answer, what hooks are sent, and promptfoo's assertions.
pub fn messages(bytes: &[u8]) {
    let text = text::decode(bytes);
    let own_pointers = Pointers {
        output: Some("/a".to_owned()),
        tool_calls: Some("/b".to_owned()),
    };
    for (pointers, is_stream) in [
        (Pointers::default(), true),
        (Pointers::default(), false),
        (own_pointers, true),
    ] {
        if let Ok(reply) = read_reply(&text, &pointers, is_stream) {
            assert!(
                !reply.text.is_empty() || !reply.calls.is_empty(),
                "an empty reply is an answer"
            );
        }
    }
    let json: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
    for assertion in [&assertions::of_cell(&text), &json] {
        let _ = assertions::convert(assertion, &assertion["value"]);
    }
    let clients = [
        Client::ClaudeCode,
        Client::Codex,
        Client::Copilot,
        Client::Cursor,
        Client::Gemini,
    ];
    for codec in clients.into_iter().filter_map(codecs::of) {
        codec.read(&json);
    }
}

/// Each way in which the proof rewrites a file.
fn rewrite(path: &str, text: &str) {
    let Some(program) = Program::parse(path, text) else {
        return;
    };
    let mark = Mark {
        folder: "marks",
        number: 0,
    };
    let statements = program.statements();
    let probed = statements
        .iter()
        .filter(|statement| statement.takes_a_probe());
    let marked: Vec<_> = probed.map(|statement| (statement, mark)).collect();
    program.reporting(mark.folder, program.probes(&marked));
    let lines = (1..=text.lines().count() as u32).collect();
    for mutant in statements
        .iter()
        .flat_map(|statement| statement.mutants(&lines))
    {
        program.with(vec![mutant.splice]);
    }
    for function in program.functions() {
        for how in [Spoiling::WrongResults, Spoiling::NoWork] {
            program.with(function.spoiled(how, mark).unwrap_or_default());
        }
    }
}

/// The outlines, names and imports of source files, and their rewriting.
pub fn source(bytes: &[u8]) {
    let text = text::decode(bytes);
    Definitions::of(&text);
    Imports::of(&text);
    for path in ["a.py", "a.rs", "a.ts", "a.go", "A.java"] {
        rewrite(path, &text);
        for is_test_side in [true, false] {
            let Some(outline) = Outline::of(path, &text, is_test_side) else {
                continue;
            };
            for item in outline.items {
                assert!(
                    text.get(item.bytes).is_some(),
                    "{} is not a part of its file",
                    item.name
                );
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use fastrand::Rng;

    use crate::base::damage::splice;

    fn read_seeds(name: &str) -> Vec<Vec<u8>> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("fuzz/seeds")
            .join(name);
        let mut paths: Vec<_> = folder
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .collect();
        paths.sort();
        paths
            .iter()
            .map(|path| std::fs::read(path).unwrap())
            .collect()
    }

    /// Runs `target` on seeded splices of its samples in fuzz/seeds.
    fn try_mutations(name: &str, target: fn(&[u8]), rounds: usize) {
        let seeds = read_seeds(name);
        for seed in &seeds {
            target(seed);
        }
        let mut random = Rng::with_seed(10);
        for round in 0..rounds {
            let mut bytes = seeds[round % seeds.len()].clone();
            for _ in 0..random.usize(1..4) {
                splice(&mut random, &mut bytes, &seeds);
            }
            let result = std::panic::catch_unwind(|| target(&bytes));
            assert!(result.is_ok(), "{name}: {}", bytes.escape_ascii());
        }
    }

    #[test]
    fn damaged_input_never_panics_a_parser_or_loses_a_red() {
        try_mutations("reports", super::reports, 1500);
        try_mutations("output", super::output, 500);
        try_mutations("files", super::files, 1500);
        try_mutations("tasks", super::tasks, 100);
        try_mutations("messages", super::messages, 1000);
        try_mutations("source", super::source, 80);
    }

    #[test]
    fn deep_nesting_does_not_overflow_the_stack() {
        for depth in [190, 5000] {
            for (open, close) in [("(", ")"), ("[", "]"), ("{\"a\":", "}"), ("<a>", "</a>")] {
                let text = format!("{}1{}", open.repeat(depth), close.repeat(depth));
                super::reports(text.as_bytes());
                super::files(text.as_bytes());
                super::tasks(text.as_bytes());
                super::messages(text.as_bytes());
                super::source(format!("def test_a():\n    assert {text}").as_bytes());
            }
        }
    }
}
