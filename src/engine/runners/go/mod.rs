//! `go test`. An id is `IMPORT-PATH::TestName/subtest`.

mod command;
mod constraints;
mod output;
mod selection;
mod sources;

use super::folder::read_if_text;
use super::recording::RecordingSink;
use super::{
    Capabilities, Detection, FilteredSink, Folder, Granularity, Invocation, InvocationOutcome,
    Listing, Runner, Sink, strings,
};
use crate::analysis::languages::IdScheme;
use crate::base::types::{ProjectPath, Result, RunnerId, is_within};
use output::OutputParser;
use selection::SelectedFiles;
pub use sources::packages_by_folder;

const MANIFEST: &str = "go.mod";
/// Go adds to it the checksums that no module of a go.work has.
const WORKSPACE_SUMS: &str = "go.work.sum";
/// The libraries whose variables `update_snapshots` sets.
const SNAPSHOT_LIBRARIES: &[&str] = &["/go-snaps", "/cupaloy"];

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
            updates_snapshots: true,
            runs_own_folder: true,
            extra_keys: &[],
            is_advertised: true,
            may_be_stray: false,
            granularity: Granularity::Package,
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
        match folder.own_files(self.manifests(), sources::is_test).next() {
            Some(test) => Detection::found(format!("there are go.mod and {test}")),
            None => Detection::passed_over("the module has no _test.go file"),
        }
    }

    fn default_command(&self, _folder: &Folder) -> Vec<String> {
        strings(["go", "test", "./..."])
    }

    /// Subtests are not known until they run, so a wanted one is listed under its parent.
    fn list(&self, invocation: &Invocation, wanted: &[RunnerId]) -> Result<Listing> {
        let files = sources::test_files(invocation, &sources::modules(invocation));
        let tests = files.into_iter().flat_map(|file| file.tests);
        let mut ids: Vec<_> = tests.map(|test| test.id).collect();
        let mut subtests = Vec::new();
        for name in wanted {
            // The name may lack its package, and a subtest's own may hold `::`.
            for subtest in [Some(name.as_str()), name.name()].into_iter().flatten() {
                let parents = ids
                    .iter()
                    .filter(|id| id.name().is_some_and(|test| is_within(subtest, test)));
                subtests.extend(parents.map(|id| RunnerId::new(id.container(), subtest)));
            }
        }
        ids.append(&mut subtests);
        Ok(Listing { ids, problem: None })
    }

    fn run(&self, invocation: &Invocation, sink: &mut dyn Sink) -> Result<InvocationOutcome> {
        let modules = sources::modules(invocation);
        let files = sources::test_files(invocation, &modules);
        let selected = SelectedFiles::new(invocation, &files)?;
        let mut ids = invocation.wanted_ids().to_vec();
        ids.extend(selected.ids());

        let mut recording = RecordingSink::new(sink);
        let mut outcome = InvocationOutcome::empty();
        if !ids.is_empty() || invocation.wanted_paths().is_empty() {
            let mut sink = FilteredSink::of_ids(&ids, &mut recording);
            let mut parser = OutputParser::new(invocation, &modules, &files, &mut sink);
            let finished = invocation.execute(&command::test(invocation, &ids), &mut parser)?;
            outcome = parser.finish(finished)?;
            outcome.red_outside_selection = sink.dropped_red;
        }
        outcome.silent_paths = selected.silent_paths(&recording.reported);
        outcome.notes.extend(selected.note(&outcome.silent_paths));
        outcome.notes.extend(unknown_snapshots_note(invocation));
        outcome.wrote.paths = possible_workspace_sums(invocation);
        Ok(outcome)
    }
}

fn possible_workspace_sums(invocation: &Invocation) -> Vec<ProjectPath> {
    let folders = invocation.suite.folder.ancestors();
    folders
        .filter_map(|folder| invocation.workspace.relative(&folder.join(WORKSPACE_SUMS)))
        .collect()
}

/// Keeps "no snapshot needed an update" from misleading a project that has golden files of its own.
fn unknown_snapshots_note(invocation: &Invocation) -> Option<String> {
    if !invocation.switches.update_snapshots {
        return None;
    }
    let mut folders = invocation.suite.folder.ancestors();
    let manifest = folders.find_map(|folder| read_if_text(&folder.join(MANIFEST)))?;
    let is_known = SNAPSHOT_LIBRARIES
        .iter()
        .any(|name| manifest.contains(name));
    (!is_known).then(|| {
        "go.mod has neither go-snaps nor cupaloy, and no other Go snapshots are updated.".to_owned()
    })
}
