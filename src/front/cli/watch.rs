//! `testloop test --watch`: runs the tests again after each edit, until Ctrl-C.

use std::time::Duration;

use super::terminal::Terminal;
use crate::base::store::Store;
use crate::base::types::{Problem, Result, RunKind, text};
use crate::base::workspace::config::Config;
use crate::base::workspace::{Change, Snapshot, Workspace};
use crate::engine::inputs::Inputs;
use crate::engine::jobs::Caller;
use crate::engine::tool::{self, Exit, Object};

/// A look costs about as much as `git status`. An editor's saves within one count as one edit.
const POLL: Duration = Duration::from_millis(200);
/// With one of these, each round runs that selection, and not what the edit reaches.
const SELECTORS: &[&str] = &["tests", "keyword", "only_failed"];

/// `run_tests` makes one call, and prints its answer. Returns the exit of the last that finished.
pub fn watch(
    workspace: &Workspace,
    terminal: &Terminal,
    mut arguments: Object,
    run_tests: impl Fn(Object) -> Result<Exit>,
) -> Result<Exit> {
    if arguments.contains_key("update_snapshots") {
        return Err(Problem::bad_argument(
            "--watch",
            "cannot be combined with `--update-snapshots`, which would accept each edit unseen",
            "Update the snapshots once, then watch.",
        ));
    }
    if !SELECTORS.iter().any(|name| arguments.contains_key(*name)) {
        arguments.insert("affected".to_owned(), true.into());
    }
    let mut last = Exit::Undecided;
    let mut tested = workspace.snapshot();
    loop {
        // The next edit may mend what was refused, as in testloop.toml.
        let exit = run_tests(arguments.clone()).unwrap_or_else(|problem| {
            eprintln!("{}", tool::refusal(&problem));
            Exit::Undecided
        });
        if terminal.has_cancelled() {
            return Ok(last);
        }
        last = exit;
        eprintln!("Watching for edits. Ctrl-C ends it.");
        match next_edit(workspace, terminal, &tested)? {
            Some(edited) => tested = edited,
            None => return Ok(last),
        }
    }
}

/// The project once it differs from `tested` and has come to rest. `None` after Ctrl-C.
fn next_edit(
    workspace: &Workspace,
    terminal: &Terminal,
    tested: &Snapshot,
) -> Result<Option<Snapshot>> {
    let root = workspace.root();
    let config = Config::load(workspace).unwrap_or_default();
    let store = Store::open_to_read(&workspace.state_dir())?;
    // What the last run wrote is no edit. What made it stale is one.
    let inputs = match store.latest_run(RunKind::Tests)? {
        Some(run) => Inputs::of_run(&run, &config)?,
        None => Inputs::declared(&config, RunKind::Tests)?,
    };
    let mut seen = tested.clone();
    while !terminal.has_cancelled() {
        let now = seen.refreshed(root);
        let is_at_rest = inputs.job_key(&now) == inputs.job_key(&seen);
        if is_at_rest && inputs.job_key(&now) != inputs.job_key(tested) {
            let changes = now.changes_since(tested).into_iter();
            let edits = changes
                .filter(|(path, change)| *change != Change::Rewritten && inputs.includes(path));
            eprintln!(
                "\nEdited: {}",
                text::some_of(&Vec::from_iter(edits.map(|(path, _)| path)), 3)
            );
            return Ok(Some(now));
        }
        seen = now;
        std::thread::sleep(POLL);
    }
    Ok(None)
}
