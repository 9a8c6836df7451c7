//! How a candidate differs from the incumbent, and how much it may.
//!
//! A step may make only a few small edits, so that a gain can be traced to its cause. The budget
//! shrinks over the loop by a schedule, as a learning rate does.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use similar::{DiffOp, TextDiff};

use super::config::Schedule;
use crate::base::types::{Problem, ProblemCode, Result, text};
use crate::base::workspace::FileSet;

const DIFF_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(2);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct EditLimits {
    pub first_budget: u32,
    pub last_budget: u32,
    pub schedule: Schedule,
    pub lines_per_edit: u32,
    pub skill_bytes: u32,
}

impl EditLimits {
    /// The edits allowed once `steps` of `max_steps` are logged.
    pub fn budget(&self, steps: usize, max_steps: u32) -> u32 {
        let progress = (steps as f64 / f64::from(max_steps)).min(1.0);
        let share_left = match self.schedule {
            Schedule::Constant => 1.0,
            Schedule::Linear => 1.0 - progress,
            Schedule::Cosine => (1.0 + (std::f64::consts::PI * progress).cos()) / 2.0,
        };
        (f64::from(self.last_budget) + f64::from(self.first_budget - self.last_budget) * share_left)
            .round() as u32
    }

    pub fn check_size(&self, skill: &FileSet) -> Result<()> {
        if skill.bytes() <= self.skill_bytes as usize {
            return Ok(());
        }
        Err(Problem::new(
            ProblemCode::SkillTooLarge,
            format!(
                "the skill's folder holds {} bytes, and `maxSkillBytes` allows {}",
                skill.bytes(),
                self.skill_bytes
            ),
            "Cut or merge text to make room. No trial was run.",
        ))
    }

    pub fn check_edits(&self, diff: &Diff, budget: u32) -> Result<()> {
        let too_long = diff
            .edits
            .iter()
            .find(|edit| edit.lines > self.lines_per_edit as usize);
        let cause = if let Some(edit) = too_long {
            format!(
                "the edit at {} changes {} lines, and `maxEditLines` allows {}",
                edit.place, edit.lines, self.lines_per_edit
            )
        } else if diff.edits.len() > budget as usize {
            let places: Vec<_> = diff.edits.iter().map(|edit| &edit.place).collect();
            format!(
                "the skill has {} edits ({}), and this step's budget is {budget}",
                places.len(),
                text::some_of(&places, 8)
            )
        } else {
            return Ok(());
        };
        let remedy = "Keep the most valuable changes and undo the rest; best_skill.md is the \
            incumbent. No trial was run.";
        Err(Problem::new(ProblemCode::EditBudgetExceeded, cause, remedy))
    }
}

/// A run of changed lines with no unchanged one between them.
pub struct Edit {
    place: String,
    /// Those removed or those added, whichever are more.
    lines: usize,
}

#[derive(Default)]
pub struct Diff {
    pub edits: Vec<Edit>,
    pub unified: String,
}

impl Diff {
    pub fn between(old: &FileSet, new: &FileSet) -> Self {
        let mut diff = Self::default();
        let names: BTreeSet<_> = old.0.keys().chain(new.0.keys()).collect();
        for name in names
            .into_iter()
            .filter(|name| old.0.get(*name) != new.0.get(*name))
        {
            // Edits are counted on the exact bytes. Decoding would hide a change of encoding.
            let before = str::from_utf8(old.file(name).unwrap_or_default());
            let after = str::from_utf8(new.file(name).unwrap_or_default());
            match (before, after) {
                (Ok(before), Ok(after)) if before != after => diff.add_text(name, before, after),
                // Binary, empty, or with another mode.
                _ => {
                    diff.edits.push(Edit {
                        place: name.clone(),
                        lines: 1,
                    });
                    diff.unified += &format!("Files a/{name} and b/{name} differ\n");
                }
            }
        }
        diff
    }

    fn add_text(&mut self, name: &str, before: &str, after: &str) {
        let lines = TextDiff::configure()
            .timeout(DIFF_TIMEOUT)
            .diff_lines(before, after);

        for hunk in lines
            .ops()
            .split(|step| matches!(step, DiffOp::Equal { .. }))
            .filter(|hunk| !hunk.is_empty())
        {
            let removed: usize = hunk.iter().map(|step| step.old_range().len()).sum();
            let added: usize = hunk.iter().map(|step| step.new_range().len()).sum();
            self.edits.push(Edit {
                place: format!("{name}:{}", hunk[0].new_range().start + 1),
                lines: removed.max(added),
            });
        }
        self.unified += &lines
            .unified_diff()
            .context_radius(1)
            .header(&format!("a/{name}"), &format!("b/{name}"))
            .to_string();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_schedule_runs_from_the_first_budget_to_the_last() {
        let budgets = |schedule| {
            let limits = EditLimits {
                first_budget: 10,
                last_budget: 2,
                schedule,
                lines_per_edit: 1,
                skill_bytes: 1,
            };
            [0, 10, 20, 30, 40, 99].map(|steps| limits.budget(steps, 40))
        };
        assert_eq!(budgets(Schedule::Constant), [10; 6]);
        assert_eq!(budgets(Schedule::Linear), [10, 8, 6, 4, 2, 2]);
        assert_eq!(budgets(Schedule::Cosine), [10, 9, 6, 3, 2, 2]);
    }

    #[test]
    fn changes_with_a_line_between_them_are_separate_edits() {
        let skill = |text: &str| FileSet::of_one_file("SKILL.md", text.into());
        let diff = Diff::between(&skill("a\nb\nc\nd\n"), &skill("A\nA\nb\nd\ne\n"));
        let edits: Vec<_> = diff
            .edits
            .iter()
            .map(|edit| (edit.place.as_str(), edit.lines))
            .collect();
        assert_eq!(
            edits,
            [("SKILL.md:1", 2), ("SKILL.md:4", 1), ("SKILL.md:5", 1)]
        );
    }
}
