//! What the bundled Python is told, in a file that it reads as it starts.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::analysis::reach::Trace;
use crate::base::types::{IoContext, Problem, Result, RunnerId};
use crate::engine::runners::{Invocation, RunMode, events};

const TRACE: &str = "trace";

#[derive(Serialize)]
pub struct Control<'a> {
    root: &'a Path,
    original_root: Option<&'a Path>,
    folder: &'a Path,
    nested: &'a [String],
    events: PathBuf,
    /// Whether to run only what `paths` and `ids` name.
    narrow: bool,
    paths: Vec<&'a str>,
    ids: Vec<&'a str>,
    keyword: Option<&'a str>,
    /// Files that failed to load before. Loading is then the case, and passes if it works.
    load_only: &'a [RunnerId],
    order: &'a [RunnerId],
    first: &'a [Vec<RunnerId>],
    passed_over: &'a [RunnerId],
    only_files: &'a [RunnerId],
    /// Where each process adds a line that says what its tests used.
    trace: Option<PathBuf>,
    serial: bool,
    fail_fast: bool,
    update_snapshots: bool,
    /// Whether to name the cases and run none.
    pub list: bool,
    /// The files that may hold tests for unittest.
    pub files: Vec<&'a str>,
}

impl<'a> Control<'a> {
    fn new(invocation: &'a Invocation) -> Self {
        Self {
            root: invocation.workspace.root(),
            original_root: invocation.checkout.map(|checkout| checkout.project.root()),
            folder: &invocation.suite.folder,
            nested: &invocation.suite.nested,
            events: events::path(invocation),
            narrow: false,
            paths: Vec::new(),
            ids: Vec::new(),
            keyword: None,
            load_only: &[],
            order: &[],
            first: &[],
            passed_over: &[],
            only_files: &[],
            trace: None,
            serial: invocation.mode.is_serial(),
            fail_fast: invocation.switches.fail_fast,
            update_snapshots: invocation.switches.update_snapshots,
            list: false,
            files: Vec::new(),
        }
    }

    pub fn for_listing(invocation: &'a Invocation) -> Self {
        Self {
            list: true,
            ..Self::new(invocation)
        }
    }

    pub fn for_run(invocation: &'a Invocation) -> Self {
        let guidance = invocation.guidance;
        let order = match invocation.mode {
            RunMode::Only(only) | RunMode::Sequence(only) => {
                return Self {
                    narrow: true,
                    ids: only.iter().map(RunnerId::as_str).collect(),
                    load_only: only,
                    order: only,
                    ..Self::new(invocation)
                };
            }
            RunMode::InOrder(order) => order,
            RunMode::Whole => &[],
        };
        let selection = invocation.selection;
        let mut control = Self {
            narrow: !selection.paths.is_empty() || !selection.ids.is_empty(),
            paths: selection.paths.iter().map(String::as_str).collect(),
            keyword: selection.keyword.as_deref(),
            order,
            first: &guidance.first,
            passed_over: &guidance.passed_over,
            only_files: &guidance.only_files,
            trace: guidance.traces.then(|| invocation.side_file(TRACE)),
            ..Self::new(invocation)
        };
        for id in &selection.ids {
            match id.name() {
                Some(_) => control.ids.push(id),
                None => control.paths.push(id),
            }
        }
        control
    }

    pub fn write(&self, invocation: &Invocation) -> Result<PathBuf> {
        let path = invocation.side_file("control");
        let json = serde_json::to_vec(self).map_err(Problem::internal)?;
        std::fs::write(&path, json).doing("write", &path)?;
        Ok(path)
    }
}

/// What all of a run's processes traced. A case of which that is lost counts as reached by any edit.
pub fn take_trace(invocation: &Invocation) -> Trace {
    let path = invocation.side_file(TRACE);
    let lines = std::fs::read(&path).unwrap_or_default();
    let _ = std::fs::remove_file(&path);
    let mut trace = Trace::default();
    for part in serde_json::Deserializer::from_slice(&lines).into_iter() {
        match part {
            Ok(part) => trace.merge(part),
            Err(_) => return Trace::default(),
        }
    }
    trace
}
