//! Names the open cycle outside the store, so that deleting the store washes nothing away.
//!
//! In a repository the marker lies in the worktree's git directory, where `git clean` does not reach,
//! and is enough to go on with the cycle. Elsewhere it is only an id, which shows that one was lost.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::state::{Cycle, Kind, StoredBaseline};
use crate::base::git::Position;
use crate::base::store::Store;
use crate::base::types::{IoContext, Problem, Result, digest, text};
use crate::base::workspace::config::Config;
use crate::base::workspace::{
    RECEIPTS_FOLDER, Workspace, read_json, read_text, replace_file, require_version,
};
use crate::engine::runners::{SuiteSpec, find_suites};
use crate::engine::versions::StoredTree;

const SCHEMA_VERSION: u32 = 1;
const PLAIN_MARKER: &str = "open";

#[derive(Serialize, Deserialize)]
struct Marker {
    schema_version: u32,
    cycle_id: String,
    kind: Kind,
    base: Position,
}

/// Writes the marker while the cycle is open, and removes it afterwards.
pub fn update(workspace: &Workspace, cycle: &Cycle) -> Result<()> {
    if !cycle.is_open() {
        let markers = path_in_git(workspace)
            .into_iter()
            .chain([plain_path(workspace)]);
        return markers
            .filter(|path| path.exists())
            .try_for_each(|path| std::fs::remove_file(&path).doing("remove", &path));
    }
    if let (Some(path), Some(position)) = (path_in_git(workspace), &cycle.position) {
        let marker = Marker {
            schema_version: SCHEMA_VERSION,
            cycle_id: cycle.id.clone(),
            kind: cycle.kind,
            base: position.clone(),
        };
        // A client's sandbox may keep the git directory read-only.
        if replace_file(
            &path,
            &serde_json::to_vec(&marker).map_err(Problem::internal)?,
        )
        .is_ok()
        {
            return Ok(());
        }
    }
    let ignore_file = plain_path(workspace).with_file_name(".gitignore");
    if !ignore_file.exists() {
        replace_file(
            &ignore_file,
            format!("/{PLAIN_MARKER}\n/.gitignore\n").as_bytes(),
        )?;
    }
    replace_file(&plain_path(workspace), cycle.id.as_bytes())
}

/// Puts a cycle that git knows of, and the store does not, back into the store.
pub fn recover(workspace: &Workspace) -> Result<()> {
    let Some(path) = path_in_git(workspace).filter(|path| path.exists()) else {
        return Ok(());
    };
    let name = path.display().to_string();
    let (marker, _) = read_json::<Marker>(&path, &name)?;
    require_version(&name, marker.schema_version, SCHEMA_VERSION)?;
    let store = Store::open(&workspace.state_dir())?;
    store.atomically(|| {
        let latest = store.last_document::<Cycle>()?;
        if latest
            .as_ref()
            .is_some_and(|latest| latest.is_open() || latest.id == marker.cycle_id)
        {
            return Ok(());
        }
        // Until the base is run, today's suites stand for its own.
        let suites = find_suites(workspace, &Config::load(workspace)?)?;
        let baseline = StoredBaseline {
            suites: suites
                .iter()
                .map(|suite| SuiteSpec::of(workspace, suite))
                .collect(),
            files: StoredTree {
                commit: Some(marker.base.commit.clone()),
                ..StoredTree::default()
            },
            ..StoredBaseline::default()
        };
        let cycle = Cycle {
            id: marker.cycle_id,
            position: Some(marker.base),
            was_lost: true,
            ..Cycle::after(
                latest.as_ref(),
                "its goal was lost with the store".to_owned(),
                marker.kind,
            )
        };
        cycle.save(&store)?;
        cycle.save_baseline(&store, &baseline)
    })
}

/// The id in the marker that is kept where there is no git.
pub fn plainly_marked(workspace: &Workspace) -> Option<String> {
    let id = read_text(&plain_path(workspace), PLAIN_MARKER).ok()?;
    Some(text::clip(id.trim(), 40))
}

fn plain_path(workspace: &Workspace) -> PathBuf {
    workspace.root().join(RECEIPTS_FOLDER).join(PLAIN_MARKER)
}

/// A repository may hold several projects, so the name tells their places apart.
fn path_in_git(workspace: &Workspace) -> Option<PathBuf> {
    let git = workspace.git();
    let place = workspace.root().strip_prefix(git.top_level()?).ok()?;
    let name = format!(
        "cycle-{:.8}.json",
        digest([place.as_os_str().as_encoded_bytes()])
    );
    Some(git.git_dir()?.join("testloop").join(name))
}
