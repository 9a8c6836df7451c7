//! The files in an optimization's folder. The store is the truth, and they are written from it.

use std::path::Path;

use serde_json::json;

use super::Open;
use super::gate::Action;
use crate::model::{IoContext, Result, digest};
use crate::workspace::replace_file;

pub const LEDGER: &str = "skillopt.jsonl";
pub const BEST_SKILL: &str = "best_skill.md";
pub const SNAPSHOTS: &str = "skillopt.snapshots";
pub const JOBS: &str = "skillopt.jobs";
pub const NOTES: &str = "skillopt.md";
pub const REPORT: &str = "skillopt.report.md";
const SCHEMA_VERSION: u32 = 1;

impl Open<'_> {
    /// Brings the skill and the files into agreement with the store. Every call starts with this,
    /// so it also completes the work of one that was killed.
    pub(super) fn write_files(&mut self) -> Result<()> {
        let incumbent = self.state.incumbent().load(&self.store)?;
        if let Some(rejected) = &self.state.to_revert {
            let present = self.read_skill_folder()?;
            // Anything else is a newer edit, made since that call was killed.
            if present
                .manifest()
                .lies_between(rejected, self.state.incumbent())
            {
                incumbent.replace(&present, &self.skill_folder())?;
            }
            self.state.to_revert = None;
            self.store.save_document(&self.state.name, &self.state)?;
        }
        let folder = self.folder();
        let mut versions = vec![&self.state.seed];
        versions.extend(
            self.state
                .measurements
                .iter()
                .map(|measurement| &measurement.skill),
        );
        let is_ours = |present: &[u8]| {
            versions
                .iter()
                .any(|skill| skill.holds(&self.state.skill_file, present))
        };
        set_aside_unless(&folder.join(BEST_SKILL), is_ours)?;
        write_if_changed(
            &folder.join(BEST_SKILL),
            incumbent.file(&self.state.skill_file).unwrap_or_default(),
        )?;
        if let Some(report) = self
            .state
            .report
            .as_ref()
            .filter(|_| !folder.join(REPORT).exists())
        {
            replace_file(&folder.join(REPORT), report.as_bytes())?;
        }
        self.write_snapshots(&folder.join(SNAPSHOTS))?;
        let (path, ledger) = (folder.join(LEDGER), self.ledger());
        set_aside_unless(&path, |present| ledger.as_bytes().starts_with(present))?;
        write_if_changed(&path, ledger.as_bytes())
    }

    fn write_snapshots(&self, folder: &Path) -> Result<()> {
        for (number, step) in (1..).zip(&self.state.steps) {
            let name = if step.action.keeps() {
                format!("skill_v{number:04}.md")
            } else {
                format!("rejected_v{number:04}.diff")
            };
            let path = folder.join(name);
            // The single file comes last, so it shows that the step is complete.
            if path.exists() {
                continue;
            }
            let skill = self.state.measurements[step.measurement]
                .skill
                .load(&self.store)?;
            skill.write_into(&path.with_extension(""))?;
            let text = skill
                .file(&self.state.skill_file)
                .filter(|_| step.action.keeps());
            replace_file(&path, text.unwrap_or(step.diff.as_bytes()))?;
        }
        Ok(())
    }

    fn ledger(&self) -> String {
        let state = &self.state;
        let mut rows = Vec::new();
        for (index, segment) in state.segments.iter().enumerate() {
            let splits = &state.splits;
            rows.push(json!({
                "type": "config",
                "schema_version": SCHEMA_VERSION,
                "timestamp": segment.timestamp,
                "name": state.name,
                "skill_under_test": format!("{}/{}", state.skill_folder, state.skill_file),
                "task_pack": state.pack,
                "gate_metric": state.metric.kind,
                "splits": {"train": splits.train.len(), "selection": splits.selection.len(), "test": splits.test.len()},
            }));
            for (number, step) in (1..)
                .zip(&state.steps)
                .filter(|(_, step)| step.segment == index)
            {
                let measurement = &state.measurements[step.measurement];
                let mut row = json!({
                    "type": "step",
                    "step": number,
                    "segment": index,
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
                if !matches!(step.action, Action::Reject | Action::Abandoned) {
                    row["skill_version"] = number.into();
                }
                rows.push(row);
            }
        }
        rows.iter().map(|row| format!("{row}\n")).collect()
    }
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
