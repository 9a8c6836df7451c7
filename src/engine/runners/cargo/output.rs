//! Follows the output of one `cargo test`: the build, then each target in turn.
//!
//! During the build, cargo's JSON messages name every test binary. Afterwards a `Running` or
//! `Doc-tests` line opens each target's part, and all lines up to the next go to that target's
//! transcript. Passes are handed over at once, and failures when their details have been printed.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::target::{Artifact, Target};
use crate::analysis::formats::libtest::Transcript;
use crate::analysis::formats::{Places, rust_panic};
use crate::base::process::Observer;
use crate::base::types::{
    Failure, FailureKind, Lines, Outcome, Result, RunnerId, RunnerTrial, text,
};
use crate::base::workspace::Stamp;
use crate::engine::runners::{Executables, Sink, StallDetector};

const MAX_LINE_BYTES: usize = 256 * 1024;
const MAX_BUILD_ERROR_BYTES: usize = 2500;

/// One target's part of the output.
pub struct TargetRun {
    pub target: Target,
    pub transcript: Transcript,
    /// Cargo said that the target failed.
    pub failed: bool,
    /// Cargo's words for how its process ended, when that was not in the usual way.
    pub exit: Option<String>,
    pub(in crate::engine::runners) stalls: StallDetector,
    /// The names that have been handed to the sink, and whether as red.
    emitted: HashSet<(String, bool)>,
}

#[derive(Default)]
pub struct CargoOutput {
    pub built: bool,
    /// The compiler's first errors, as it printed them.
    pub build_errors: String,
    /// Whether the compiler's current message is an error.
    in_error: bool,
    /// Test binaries that have not started, by file name.
    pub waiting: HashMap<String, Target>,
    /// Libraries whose doctests have not started, by crate name.
    pub doctests: HashMap<String, Target>,
    pub runs: Vec<TargetRun>,
    pub executables: Executables,
}

pub struct OutputParser<'a> {
    lines: Lines,
    output: CargoOutput,
    places: Places<'a>,
    sink: &'a mut dyn Sink,
}

impl<'a> OutputParser<'a> {
    pub fn new(places: Places<'a>, sink: &'a mut dyn Sink) -> Self {
        Self {
            lines: Lines::new(MAX_LINE_BYTES),
            output: CargoOutput::default(),
            places,
            sink,
        }
    }

    pub fn finish(mut self) -> CargoOutput {
        self.output
            .line(&self.lines.take_unfinished(), &self.places, self.sink);
        self.output
    }
}

impl Observer for OutputParser<'_> {
    fn output(&mut self, bytes: &[u8]) {
        self.lines.push(bytes, |line| {
            self.output.line(line, &self.places, self.sink)
        });
    }

    fn tick(&mut self) -> Result<()> {
        self.sink.flush()
    }
}

impl CargoOutput {
    fn line(&mut self, line: &str, places: &Places, sink: &mut dyn Sink) {
        if !self.built {
            return self.build_line(line);
        }
        // Cargo's line continues that of a test which ended the process.
        let (line, next) = self.split_off_next_target(line);
        if let Some(run) = self.runs.last_mut() {
            run.line(line, places, sink);
        }
        if let Some(target) = next {
            self.runs.push(TargetRun::new(target));
        }
    }

    fn build_line(&mut self, line: &str) {
        if line.starts_with(r#"{"reason":"build-finished""#) {
            self.built = line.contains("true");
        } else if !line.starts_with(r#"{"reason":"#) {
            self.compiler_line(line);
        } else if let Ok(artifact) = serde_json::from_str(line) {
            self.note_artifact(&artifact);
        }
    }

    /// Keeps errors with their notes, and leaves out warnings.
    fn compiler_line(&mut self, line: &str) {
        let starts_a_message = line.starts_with(|first: char| first.is_ascii_lowercase())
            && !line.starts_with("note")
            && !line.starts_with("help");
        if starts_a_message {
            self.in_error =
                line.starts_with("error") && !line.starts_with("error: could not compile");
        }
        let is_noise =
            line.trim_matches([' ', '|']).is_empty() || line.starts_with("For more information");
        if self.in_error && !is_noise && self.build_errors.len() < MAX_BUILD_ERROR_BYTES {
            self.build_errors += &text::clip(line, 300);
            self.build_errors.push('\n');
        }
    }

    fn note_artifact(&mut self, artifact: &Artifact) {
        if let Some(executable) = &artifact.executable {
            let mut name = executable.display().to_string();
            if artifact.profile.test {
                let target = Target::of_tests(artifact);
                name.clone_from(&target.label);
                self.waiting.insert(file_name(executable), target);
            }
            self.executables.insert(name, Stamp::of_content(executable));
        }
        let is_local = artifact.package_id.contains("path+");
        if artifact.target.doctest && is_local {
            let crate_name = artifact.target.name.replace('-', "_");
            self.doctests
                .entry(crate_name)
                .or_insert_with(|| Target::of_doctests(artifact));
        }
    }

    /// The part of a line that belongs to the current target, and the target that the rest opens.
    fn split_off_next_target<'a>(&mut self, line: &'a str) -> (&'a str, Option<Target>) {
        if let Some((before, rest)) = line.rsplit_once("     Running ")
            && let Some(target) = self.take_waiting_binary(rest)
        {
            return (before, Some(target));
        }
        if let Some((before, name)) = line.rsplit_once("   Doc-tests ")
            && let Some(target) = self.doctests.remove(&name.replace('-', "_"))
        {
            return (before, Some(target));
        }
        (line, None)
    }

    /// `description` is as in `unittests src/lib.rs (target/debug/deps/cart-1a2b)`.
    fn take_waiting_binary(&mut self, description: &str) -> Option<Target> {
        let (_, path) = description.strip_suffix(')')?.rsplit_once(" (")?;
        self.waiting.remove(&file_name(Path::new(path)))
    }
}

impl TargetRun {
    fn new(target: Target) -> Self {
        let names_are_paths = target.has_harness && !target.is_doc();
        Self {
            target,
            transcript: Transcript::new(names_are_paths),
            failed: false,
            exit: None,
            stalls: StallDetector::default(),
            emitted: HashSet::new(),
        }
    }

    fn line(&mut self, line: &str, places: &Places, sink: &mut dyn Sink) {
        self.failed |= line.contains("test failed, to rerun pass");
        if let Some((_, command)) = line.split_once("process didn't exit successfully: ") {
            self.exit = command
                .rsplit_once("` (")
                .map(|(_, exit)| exit.trim_end_matches(')').to_owned());
        }
        let blocks_closed = self.transcript.blocks_closed;
        let name = self.transcript.line(line);
        if name.is_some() || line.starts_with("running ") {
            self.stalls.step();
        }
        // A doctest's id depends on its neighbours, and a failure's details come at the end.
        if self.target.is_doc() {
            return;
        }
        if let Some(name) = name.filter(|name| !self.transcript.results[name].is_red()) {
            self.emit(&name, self.target.id(&name), places, sink);
        }
        if self.transcript.blocks_closed > blocks_closed {
            self.emit_results(&[], places, sink);
        }
    }

    /// Hands over the results that have not been. `others` are the names that have none.
    pub fn emit_results(&mut self, others: &[String], places: &Places, sink: &mut dyn Sink) {
        let names: Vec<_> = self.transcript.results.keys().cloned().collect();
        let mut ids = self.target.ids(names.iter().chain(others));
        for name in names {
            self.emit(&name, ids.remove(&name).unwrap_or_default(), places, sink);
        }
    }

    fn emit(&mut self, name: &str, id: RunnerId, places: &Places, sink: &mut dyn Sink) {
        let outcome = self.transcript.results[name];
        let is_new = self.emitted.insert((name.to_owned(), outcome.is_red()));
        if !is_new {
            return;
        }
        let mut trial = RunnerTrial::new(id, outcome);
        if outcome == Outcome::Fail {
            let details = self.transcript.take_details(name);
            trial.failure = Some(Box::new(self.failure(name, details.as_deref(), places)));
            trial.output = details.unwrap_or_default();
        }
        sink.trial(trial);
    }

    fn failure(&self, name: &str, details: Option<&str>, places: &Places) -> Failure {
        let mut failure = match details {
            Some(details) => rust_panic::failure(details, places),
            None => Failure::new(FailureKind::Exception, ""),
        };
        if failure.location.is_none() || self.is_in_generated_code(name, &failure, places) {
            failure.location = self.target.definition_of(name, places);
            failure.source_line = None;
        }
        failure
    }

    /// A doctest's panic names its own file, but a line of the code that rustdoc generated.
    fn is_in_generated_code(&self, name: &str, failure: &Failure, places: &Places) -> bool {
        if !self.target.is_doc() {
            return false;
        }
        let file = failure.location.as_ref().map(|location| &location.file);
        let in_own_file = file == self.target.file_of(name, places).as_ref();
        let in_comment = failure
            .source_line
            .as_ref()
            .is_none_or(|line| line.starts_with("//"));
        in_own_file && (in_comment || failure.kind == FailureKind::Assertion)
    }
}

fn file_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}
