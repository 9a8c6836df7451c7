//! Follows the output of one `cargo test`: the build, then each target in turn.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::target::{Artifact, Target};
use crate::formats::libtest::Transcript;
use crate::formats::{Places, rust_panic};
use crate::model::{Failure, FailureKind, Outcome, Result, Trial, text};
use crate::process::{Lines, Observer};
use crate::runners::{Pace, Sink};

const LONGEST_LINE: usize = 256 * 1024;
const BUILD_ERROR_BYTES: usize = 2500;

/// One target's part of the output.
pub struct TargetRun {
    pub target: Target,
    pub transcript: Transcript,
    /// Cargo said that the target failed.
    pub failed: bool,
    /// Cargo's words for how its process ended, when that was not in the usual way.
    pub exit: Option<String>,
    pub(in crate::runners) pace: Pace,
    /// The names that have been handed to the sink, and whether as red.
    emitted: HashSet<(String, bool)>,
}

#[derive(Default)]
pub struct Seen {
    pub built: bool,
    /// The compiler's first errors, as it printed them.
    pub build_errors: String,
    in_error: bool,
    /// Test binaries that have not started, by file name.
    pub waiting: HashMap<String, Target>,
    /// Libraries whose doctests have not started, by crate name.
    pub doctests: HashMap<String, Target>,
    pub runs: Vec<TargetRun>,
}

pub struct Follower<'a> {
    lines: Lines,
    seen: Seen,
    places: Places<'a>,
    sink: &'a mut dyn Sink,
}

impl<'a> Follower<'a> {
    pub fn new(places: Places<'a>, sink: &'a mut dyn Sink) -> Self {
        Self {
            lines: Lines::new(LONGEST_LINE),
            seen: Seen::default(),
            places,
            sink,
        }
    }

    pub fn finish(mut self) -> Seen {
        self.seen
            .line(&self.lines.take_unfinished(), &self.places, self.sink);
        self.seen
    }
}

impl Observer for Follower<'_> {
    fn output(&mut self, bytes: &[u8]) {
        self.lines
            .push(bytes, |line| self.seen.line(line, &self.places, self.sink));
    }

    fn tick(&mut self) -> Result<()> {
        self.sink.flush()
    }
}

impl Seen {
    fn line(&mut self, line: &str, places: &Places, sink: &mut dyn Sink) {
        if !self.built {
            return self.build_line(line);
        }
        // Cargo's line continues that of a test which ended the process.
        let (line, next) = self.split_off_next_target(line);
        if let Some(run) = self.runs.last_mut() {
            run.line(line, places, sink);
        }
        self.runs.extend(next.map(|target| TargetRun {
            transcript: Transcript::new(target.has_harness && !target.is_doc()),
            target,
            failed: false,
            exit: None,
            pace: Pace::default(),
            emitted: HashSet::new(),
        }));
    }

    fn build_line(&mut self, line: &str) {
        if line.starts_with(r#"{"reason":"build-finished""#) {
            self.built = line.contains("true");
        } else if line.starts_with(r#"{"reason":"#) {
            if let Ok(artifact) = serde_json::from_str(line) {
                self.note(&artifact);
            }
        } else {
            if line.starts_with(|c: char| c.is_ascii_lowercase()) {
                let is_closing_remark = line.starts_with("error: could not compile");
                let continues = ["note", "help"].iter().any(|start| line.starts_with(start));
                self.in_error =
                    line.starts_with("error") && !is_closing_remark || self.in_error && continues;
            }
            let is_noise = line.trim_matches([' ', '|']).is_empty()
                || line.starts_with("For more information");
            if self.in_error && !is_noise && self.build_errors.len() < BUILD_ERROR_BYTES {
                self.build_errors += &text::clip(line, 300);
                self.build_errors.push('\n');
            }
        }
    }

    fn note(&mut self, artifact: &Artifact) {
        if let Some(executable) = artifact
            .executable
            .as_deref()
            .filter(|_| artifact.profile.test)
        {
            self.waiting
                .insert(file_name(executable), Target::new(artifact, false));
        }
        if artifact.target.doctest && artifact.package_id.contains("path+") {
            let crate_name = artifact.target.name.replace('-', "_");
            self.doctests
                .entry(crate_name)
                .or_insert_with(|| Target::new(artifact, true));
        }
    }

    fn split_off_next_target<'a>(&mut self, line: &'a str) -> (&'a str, Option<Target>) {
        let binary = line
            .rsplit_once("     Running ")
            .and_then(|(before, rest)| {
                let path = rest.strip_suffix(')')?.rsplit_once(" (")?.1;
                Some((before, self.waiting.remove(&file_name(Path::new(path)))?))
            });
        let next = binary.or_else(|| {
            let (before, name) = line.rsplit_once("   Doc-tests ")?;
            Some((before, self.doctests.remove(&name.replace('-', "_"))?))
        });
        next.map_or((line, None), |(before, target)| (before, Some(target)))
    }
}

impl TargetRun {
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
            self.pace.step();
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

    fn emit(&mut self, name: &str, id: String, places: &Places, sink: &mut dyn Sink) {
        let mut trial = Trial::new(id, self.transcript.results[name]);
        if !self
            .emitted
            .insert((name.to_owned(), trial.outcome.is_red()))
        {
            return;
        }
        if trial.outcome == Outcome::Fail {
            let details = self.transcript.take_details(name);
            let mut failure = match &details {
                Some(details) => rust_panic::failure(details, places),
                None => Failure::new(FailureKind::Exception, ""),
            };
            // A doctest's panic names a line of generated code.
            let in_own_file = failure.location.as_ref().map(|at| &at.file)
                == self.target.file_of(name, places).as_ref();
            let in_comment = failure
                .source_line
                .as_ref()
                .is_none_or(|line| line.starts_with("//"));
            let is_generated = self.target.is_doc()
                && in_own_file
                && (in_comment || failure.kind == FailureKind::Assertion);
            if failure.location.is_none() || is_generated {
                failure.location = self.target.definition_of(name, places);
                failure.source_line = None;
            }
            trial.failure = Some(Box::new(failure));
            trial.output = details.unwrap_or_default();
        }
        sink.trial(trial);
    }
}

fn file_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}
