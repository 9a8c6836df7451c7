//! Replays recorded builds. A transcript is the build's output, and then each file that testloop
//! reads, after a line `==> PATH`.

use std::path::PathBuf;

use super::cases::Cases;
use super::selection::Wanted;
use super::sources::Sources;
use super::{gradle, maven};
use crate::base::process::Observer;
use crate::engine::runners::transcripts::{Replay, check};
use crate::engine::runners::{Invocation, InvocationOutcome};

const SITUATIONS: [&str; 3] = ["mixed", "crash", "unbuildable"];

/// Writes the transcript's files, and returns the build's output and their paths.
fn unpack<'t>(invocation: &Invocation, transcript: &'t str) -> (&'t str, Vec<PathBuf>) {
    let mut parts = transcript.split("\n==> ");
    let output = parts.next().unwrap();
    let mut files = Vec::new();
    for part in parts {
        let (name, text) = part.split_once('\n').unwrap();
        let path = invocation.suite.folder.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, text).unwrap();
        files.push(path);
    }
    (output, files)
}

#[test]
fn mavens_output_and_reports_give_cases_crashes_and_compiler_errors() {
    let replay: Replay = |invocation, transcript, finished, sink| {
        let (output, reports) = unpack(invocation, transcript);
        let sources = Sources::read(invocation);
        let cases = Cases::new(
            invocation,
            &sources,
            &Wanted::of(invocation, &sources),
            sink,
        );
        let mut console = maven::Console::default();
        console.output(output.as_bytes());
        let outcome = InvocationOutcome::new(finished);
        maven::conclude(invocation, console, reports, cases, outcome).unwrap()
    };
    for situation in SITUATIONS {
        check(&format!("maven-{situation}"), &[], replay);
    }
}

#[test]
fn gradles_events_give_cases_crashes_and_compiler_errors() {
    let replay: Replay = |invocation, transcript, finished, sink| {
        let (output, files) = unpack(invocation, transcript);
        let sources = Sources::read(invocation);
        let cases = Cases::new(
            invocation,
            &sources,
            &Wanted::of(invocation, &sources),
            sink,
        );
        let mut reader = gradle::EventReader::open(invocation, &files[0], cases).unwrap();
        reader.output(output.as_bytes());
        reader.finish(finished).unwrap()
    };
    for situation in SITUATIONS {
        check(&format!("gradle-{situation}"), &[], replay);
    }
}
