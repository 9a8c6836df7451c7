//! The files in an optimization's folder. The store is the truth, and they are written from it.

use std::path::Path;

use serde_json::{Value, json};

use super::locked::LockedOptimization;
use super::state::{Optimization, Segment, Step};
use crate::base::store::Store;
use crate::base::types::{IoContext, Result, digest};
use crate::base::workspace::{FileSet, replace_file};

pub const LEDGER: &str = "skillopt.jsonl";
pub const BEST_SKILL: &str = "best_skill.md";
pub const SNAPSHOTS: &str = "skillopt.snapshots";
pub const JOBS: &str = "skillopt.jobs";
pub const NOTES: &str = "skillopt.md";
pub const REPORT: &str = "skillopt.report.md";
const SCHEMA_VERSION: u32 = 1;

/// Brings the skill and the files into agreement with the store. Every call starts with this, so it
/// also completes the work of one that was killed.
pub fn sync(optimization: &mut LockedOptimization) -> Result<()> {
    let incumbent = optimization.state.incumbent().load(&optimization.store)?;
    revert_rejected_skill(optimization, &incumbent)?;
    let state = &optimization.state;
    let folder = optimization.folder();
    write_best_skill(state, &incumbent, &folder.join(BEST_SKILL))?;
    if let Some(report) = &state.report
        && !folder.join(REPORT).exists()
    {
        replace_file(&folder.join(REPORT), report.as_bytes())?;
    }
    write_snapshots(state, &optimization.store, &folder.join(SNAPSHOTS))?;
    let path = folder.join(LEDGER);
    let ledger = ledger(state);
    set_aside_unless(&path, |present| ledger.as_bytes().starts_with(present))?;
    write_if_changed(&path, ledger.as_bytes())
}

fn revert_rejected_skill(optimization: &mut LockedOptimization, incumbent: &FileSet) -> Result<()> {
    let Some(rejected) = optimization.state.to_revert.take() else {
        return Ok(());
    };
    let state = &optimization.state;
    let present = optimization.read_skill_folder()?;
    // A revert that was killed leaves a mix of the two. Anything else is a newer edit, and stays.
    if present
        .manifest()
        .lies_between(&rejected, state.incumbent())
    {
        incumbent.replace(&present, &optimization.skill_folder())?;
    }
    optimization.store.save_document(&state.name, state)
}

fn write_best_skill(state: &Optimization, incumbent: &FileSet, path: &Path) -> Result<()> {
    let file = &state.skill_file;
    set_aside_unless(path, |present| {
        state.seed.holds(file, present)
            || state
                .measurements
                .iter()
                .any(|measurement| measurement.skill.holds(file, present))
    })?;
    write_if_changed(path, incumbent.file(file).unwrap_or_default())
}

/// For each step, a folder with the whole skill, and one file with its text or its rejected diff.
fn write_snapshots(state: &Optimization, store: &Store, folder: &Path) -> Result<()> {
    for (number, step) in (1..).zip(&state.steps) {
        let name = if step.action.keeps() {
            format!("skill_v{number:04}.md")
        } else {
            format!("rejected_v{number:04}.diff")
        };
        let path = folder.join(name);
        // The single file is written last, so it shows that the step is complete.
        if path.exists() {
            continue;
        }
        let skill = state.measurements[step.measurement].skill.load(store)?;
        skill.write_into(&path.with_extension(""))?;
        let content = match skill.file(&state.skill_file) {
            Some(content) if step.action.keeps() => content,
            _ => step.diff.as_bytes(),
        };
        replace_file(&path, content)?;
    }
    Ok(())
}

/// One line of JSON for each segment, followed by one for each of its steps.
fn ledger(state: &Optimization) -> String {
    let mut rows = Vec::new();
    for (index, segment) in state.segments.iter().enumerate() {
        rows.push(config_row(state, segment));
        for (number, step) in (1..).zip(&state.steps) {
            if step.segment == index {
                rows.push(step_row(state, number, step));
            }
        }
    }
    rows.iter().map(|row| format!("{row}\n")).collect()
}

fn config_row(state: &Optimization, segment: &Segment) -> Value {
    let splits = &state.splits;
    json!({
        "type": "config",
        "schema_version": SCHEMA_VERSION,
        "timestamp": segment.timestamp,
        "name": state.name,
        "skill_under_test": format!("{}/{}", state.skill_folder, state.skill_file),
        "task_pack": state.pack,
        "gate_metric": state.metric.kind,
        "splits": {
            "train": splits.train.len(),
            "selection": splits.selection.len(),
            "test": splits.test.len(),
        },
    })
}

fn step_row(state: &Optimization, number: usize, step: &Step) -> Value {
    let measurement = &state.measurements[step.measurement];
    let mut row = json!({
        "type": "step",
        "step": number,
        "segment": step.segment,
        "timestamp": step.timestamp,
        "edit": step.edit,
        "sel_hard": measurement.scores.hard,
        "sel_soft": measurement.scores.soft,
        "gate_metric": state.metric.kind,
        "action": step.action,
        "current_score": step.best_score,
        "best_score": step.best_score,
        "edit_budget": step.edit_budget,
        "confidence": measurement.confidence,
        "run_id": measurement.run_id,
    });
    if step.action.keeps() {
        row["skill_version"] = number.into();
    }
    row
}

fn write_if_changed(path: &Path, content: &[u8]) -> Result<()> {
    match std::fs::read(path) {
        Ok(present) if present == content => Ok(()),
        _ => replace_file(path, content),
    }
}

/// Keeps content that testloop did not write, under another name, before its file is replaced.
pub fn set_aside_unless(path: &Path, is_ours: impl Fn(&[u8]) -> bool) -> Result<()> {
    match std::fs::read(path) {
        Ok(present) if !is_ours(&present) => {
            let kept = format!("{}.found-{}", path.display(), &digest([&present])[..8]);
            std::fs::rename(path, kept).doing("set aside", path)
        }
        _ => Ok(()),
    }
}
