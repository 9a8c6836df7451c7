//! Gives a build's results their ids and places, and keeps those that were asked for.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use super::names::ReportedName;
use super::selection::Wanted;
use super::sources::{Sources, TestClass};
use crate::base::types::{
    FailureKind, Problem, ProblemCode, Purpose, Result, RunnerId, RunnerTrial, text,
};
use crate::engine::runners::{FilteredSink, Invocation, InvocationOutcome, SilentPath, Sink};

/// Where a result comes from.
#[derive(Clone, Copy, Default)]
pub struct Origin<'a> {
    /// From the suite's folder.
    pub module: &'a str,
    /// A task other than `test`, which may run the same class again.
    pub task: Option<&'a str>,
}

/// Why some tests of a build may have given no result.
#[derive(Default)]
pub struct Omissions {
    /// A failure kept the build from some of its modules.
    pub stopped_short: bool,
    /// The setting by which the build skipped tests, if it said that it did.
    pub skipped_by: Option<&'static str>,
}

pub struct Cases<'a> {
    invocation: &'a Invocation<'a>,
    sources: &'a Sources<'a>,
    sink: FilteredSink<'a>,
    /// How often each id has come.
    seen: HashMap<RunnerId, usize>,
    /// The case that a retry belongs to.
    latest: RunnerId,
    files_with_results: HashSet<&'a str>,
}

impl<'a> Cases<'a> {
    pub fn new(
        invocation: &'a Invocation<'a>,
        sources: &'a Sources<'a>,
        wanted: &Wanted,
        sink: &'a mut dyn Sink,
    ) -> Self {
        Self {
            invocation,
            sources,
            sink: FilteredSink::of_ids(&wanted.ids, sink),
            seen: HashMap::new(),
            latest: RunnerId::default(),
            files_with_results: HashSet::new(),
        }
    }

    /// `reported` is `CLASS::NAME` in the tool's own spelling. What tells two runs of one method
    /// apart follows as a row, so that selecting the method selects both.
    pub fn id_of(&self, origin: Origin, reported: &RunnerId) -> RunnerId {
        let name = name_of(reported);
        let class = self.sources.class(origin.module, name.class);
        let module = class.map_or(origin.module, |class| class.module);
        let borrower = Some(origin.module).filter(|runner| *runner != module && !runner.is_empty());
        let mut id = name.id(module).to_string();
        for variant in [borrower, origin.task, name.suffix].into_iter().flatten() {
            id += &format!("[{variant}]");
        }
        id.into()
    }

    /// Takes a trial whose case is still in the tool's own spelling.
    pub fn add(&mut self, origin: Origin, mut trial: RunnerTrial) {
        if trial.purpose == Purpose::First {
            let name = name_of(&trial.case);
            let class = self.sources.class(origin.module, name.class);
            self.files_with_results
                .extend(class.map(|class| class.file));
            if let Some(failure) = &mut trial.failure {
                if name.is_of_the_class() && !failure.kind.ends_the_process() {
                    failure.kind = FailureKind::Fixture;
                }
                let frame = self.sources.innermost_frame(&trial.output, origin.module);
                self.invocation.places().pin(failure, frame);
            }
            self.latest = self.numbered(self.id_of(origin, &trial.case));
        }
        trial.case = self.latest.clone();
        self.sink.trial(trial);
    }

    /// Overloads and repetitions share a name, and a pass must never hide a failure.
    fn numbered(&mut self, id: RunnerId) -> RunnerId {
        let count = self.seen.entry(id.clone()).or_default();
        *count += 1;
        match count {
            1 => id,
            _ => format!("{id}[#{count}]").into(),
        }
    }

    pub fn flush(&mut self) -> Result<()> {
        self.sink.flush()
    }

    /// For a selection that holds no test, so that no build was started.
    pub fn finish_unstarted(self) -> InvocationOutcome {
        let mut outcome = InvocationOutcome::empty();
        self.finish(&Omissions::default(), &mut outcome);
        outcome
    }

    /// Adds to the outcome what gave no result.
    pub fn finish(self, omissions: &Omissions, outcome: &mut InvocationOutcome) {
        outcome.red_outside_selection = self.sink.dropped_red;
        let reason = omissions
            .skipped_by
            .map(|setting| format!("the build skips tests, as with {setting}"));
        for path in self.invocation.wanted_paths() {
            let mut files = self.files_with_results.iter();
            if !files.any(|file| Path::new(file).starts_with(path)) {
                outcome.silent_paths.push(SilentPath {
                    path: path.clone(),
                    reason: reason.clone(),
                });
            }
        }
        if !outcome.ended_by_itself() {
            return;
        }
        if let Some(reason) = &reason
            && self.seen.is_empty()
            && outcome.problems.is_empty()
            && self.invocation.selection.is_everything()
        {
            outcome.problems.push(Problem::new(
                ProblemCode::NothingRan,
                format!("no test of {} ran: {reason}", self.invocation.suite.name),
                "Remove that setting, or override it in the suite's `command` in testloop.toml.",
            ));
        } else {
            self.name_silent_modules(omissions, reason, outcome);
        }
    }

    fn name_silent_modules(
        &self,
        omissions: &Omissions,
        reason: Option<String>,
        outcome: &mut InvocationOutcome,
    ) {
        let modules = self.modules_without_results();
        if modules.is_empty() {
            return;
        }
        let modules = text::some_of(&modules, 5);
        if omissions.stopped_short {
            let phrase = format!("the tests of {modules}, which the build did not reach");
            outcome.not_run.push(phrase);
        } else if outcome.problems.is_empty() && self.invocation.selection.is_everything() {
            let reason = reason.map_or(String::new(), |reason| format!(": {reason}"));
            let note = format!("The build ran none of the tests of {modules}{reason}.");
            outcome.notes.push(note);
        }
    }

    /// Those that hold a wanted test, each as a reply names it.
    fn modules_without_results(&self) -> Vec<String> {
        let mut silent = BTreeSet::new();
        let mut reached = BTreeSet::new();
        for class in &self.sources.classes {
            if self.files_with_results.contains(class.file) {
                reached.insert(class.module);
            } else if class.declares_a_test && self.is_wanted(class) {
                silent.insert(class.module);
            }
        }
        let suite = self.invocation.suite;
        let shown = |module: &&str| match *module {
            "" => suite.name.clone(),
            _ => self.invocation.places().display(&suite.folder.join(module)),
        };
        silent.difference(&reached).map(shown).collect()
    }

    fn is_wanted(&self, class: &TestClass) -> bool {
        let paths = self.invocation.wanted_paths();
        let ids = self.invocation.wanted_ids();
        let container = class.id();
        paths.is_empty() && ids.is_empty()
            || paths
                .iter()
                .any(|path| Path::new(class.file).starts_with(path))
            || ids.iter().any(|id| id.container() == container)
    }
}

fn name_of(reported: &RunnerId) -> ReportedName<'_> {
    ReportedName::new(reported.container(), reported.name().unwrap_or_default())
}
