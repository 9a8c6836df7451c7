//! `go test`. An id is `IMPORT-PATH::TestName/subtest`.

mod output;
mod sources;

use std::collections::BTreeSet;

use super::options::{drop_flags, take_with_values};
use super::{
    Capabilities, Detection, FilteredSink, Folder, Invocation, InvocationOutcome, Listing, Runner,
    Sink, strings,
};
use crate::analysis::languages::IdScheme;
use crate::base::types::{Result, RunnerId, is_within};
use output::OutputParser;
use sources::{declared_tests, module_of};

const MANIFEST: &str = "go.mod";
/// Options whose value may look like a package.
const OPTIONS_WITH_PATHS: &[&str] = &[
    "-C",
    "-coverpkg",
    "-coverprofile",
    "-cpuprofile",
    "-exec",
    "-memprofile",
    "-modfile",
    "-o",
    "-outputdir",
    "-overlay",
    "-trace",
];

pub struct Go;

impl Runner for Go {
    fn name(&self) -> &'static str {
        "go"
    }

    fn id_scheme(&self) -> IdScheme {
        IdScheme::Go
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            language: Some("go"),
            can_select: true,
            ids_start_with_file: false,
            updates_snapshots: false,
            runs_own_folder: true,
            extra_keys: &[],
            is_advertised: true,
        }
    }

    fn test_extensions(&self) -> &'static [&'static str] {
        &["go"]
    }

    fn manifests(&self) -> &'static [&'static str] {
        &[MANIFEST]
    }

    fn detect(&self, folder: &Folder) -> Detection {
        if !folder.has(MANIFEST) {
            return Detection::passed_over("there is no go.mod");
        }
        let mut files = folder.own_files(self.manifests());
        match files.find(|file| sources::is_test(file)) {
            Some(test) => Detection::found(format!("there are go.mod and {test}")),
            None => Detection::passed_over("the module has no _test.go file"),
        }
    }

    fn default_command(&self, _folder: &Folder) -> Vec<String> {
        strings(["go", "test", "./..."])
    }

    /// Subtests are not known until they run, so a wanted one is listed under its parent.
    fn list(&self, invocation: &Invocation, wanted: &[RunnerId]) -> Result<Listing> {
        let mut ids: Vec<_> = declared_tests(invocation, &module_of(invocation))
            .into_iter()
            .map(|test| test.id)
            .collect();
        let mut subtests = Vec::new();
        for name in wanted {
            let subtest = name.rsplit("::").next().unwrap_or_default();
            for id in &ids {
                if id.name().is_some_and(|test| is_within(subtest, test)) {
                    subtests.push(RunnerId::new(id.container(), subtest));
                }
            }
        }
        ids.append(&mut subtests);
        Ok(Listing { ids, problem: None })
    }

    fn run(&self, invocation: &Invocation, sink: &mut dyn Sink) -> Result<InvocationOutcome> {
        let module = module_of(invocation);
        let mut ids = invocation.wanted_ids().to_vec();
        // Go runs packages and not files, so a path is turned into the tests that it declares.
        if !invocation.wanted_paths().is_empty() {
            for test in declared_tests(invocation, &module) {
                if invocation.wants_file(&test.location.file) {
                    ids.push(test.id);
                }
            }
            if ids.is_empty() {
                return Ok(InvocationOutcome::empty());
            }
        }
        let command = invocation.command(argv(invocation, &ids));
        let mut sink = FilteredSink::of_ids(&ids, sink);
        let mut parser = OutputParser::new(invocation, &module, &mut sink);
        let finished = invocation.execute(&command, &mut parser)?;
        let mut outcome = parser.finish(finished)?;
        outcome.red_outside_selection = sink.dropped_red;
        Ok(outcome)
    }
}

/// The suite's command, narrowed to `ids` when there are any.
fn argv(invocation: &Invocation, ids: &[RunnerId]) -> Vec<String> {
    let mut argv = invocation.suite.command.clone();
    let own_options_end = argv.iter().position(|word| word == "-args");
    let for_the_tests = argv.split_off(own_options_end.unwrap_or(argv.len()));
    drop_flags(&mut argv, &["-failfast"]);
    // A benchmark has no result of its own.
    take_with_values(&mut argv, &["-bench"]);
    if !ids.is_empty() {
        drop_packages(&mut argv);
        let packages: BTreeSet<_> = ids
            .iter()
            .map(RunnerId::container)
            .filter(|package| !package.starts_with('-'))
            .collect();
        argv.extend(strings(packages));
    }
    // Without a count, a pass is replayed from the cache. The deadline is ours.
    argv.extend(strings(["-json", "-count=1", "-timeout=0"]));
    if invocation.mode.is_serial() {
        argv.extend(strings(["-p=1", "-parallel=1"]));
    }
    if let Some(pattern) = run_pattern(ids) {
        argv.push(format!("-run={pattern}"));
    }
    argv.extend(for_the_tests);
    argv
}

fn drop_packages(argv: &mut Vec<String>) {
    let mut is_a_value = false;
    argv.retain(|word| {
        let is_package = !is_a_value && (word == "." || word.starts_with("./"));
        is_a_value = OPTIONS_WITH_PATHS.contains(&word.as_str());
        !is_package
    });
}

/// The `-run` pattern for these tests. `None` with no ids, or when one is a whole package.
fn run_pattern(ids: &[RunnerId]) -> Option<String> {
    let mut patterns = BTreeSet::new();
    for id in ids {
        // Go matches each level of a subtest's name on its own.
        let levels: Vec<_> = id
            .name()
            .filter(|test| !test.is_empty())?
            .split('/')
            .map(|level| format!("^{}$", regex::escape(level)))
            .collect();
        patterns.insert(levels.join("/"));
    }
    (!patterns.is_empty()).then(|| Vec::from_iter(patterns).join("|"))
}
