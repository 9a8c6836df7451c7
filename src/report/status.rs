//! The project's status.

use super::{Page, Reply, counts_in_words, verdict_word};
use crate::execution::Scope;
use crate::model::{RunStatus, text};
use crate::ops::status::Status;

impl Reply for Status {
    fn write(&self, page: &mut Page) {
        page.line(format!(
            "{} in {}",
            text::counted(self.suites.len(), "suite"),
            self.root
        ));
        let next = page.list(&self.suites, |page, _, suite| {
            let folder = if suite.cwd == "." {
                String::new()
            } else {
                format!(" in {}", suite.cwd)
            };
            let origin = if suite.configured { "" } else { " (detected)" };
            page.line(format!(
                "- {}{origin}: `{}`{folder}",
                suite.name,
                text::clip(&suite.command.join(" "), 200)
            ));
        });
        if let Some(next) = next {
            page.line(format!(
                "{} more suites are listed in the JSON format.",
                self.suites.len() - next
            ));
        }
        page.problems(&self.problems);
        for suggestion in &self.suggested {
            page.line(format!(
                "To run the {} tests, put this in testloop.toml:",
                suggestion.tool
            ));
            suggestion.config.lines().for_each(|line| page.line(line));
        }
        if let Some(run) = &self.latest_run {
            let notes = [
                (run.status != RunStatus::Finished, run.status.as_str()),
                (run.scope == Scope::Partial, "partial"),
                (run.stale, "stale: files have changed"),
            ];
            let notes: String = notes
                .iter()
                .filter(|(applies, _)| *applies)
                .map(|(_, note)| format!("; {note}"))
                .collect();
            page.line(format!(
                "Latest run: {}, {} ({}{notes}).",
                verdict_word(run.verdict),
                counts_in_words(&run.counts),
                run.run_id
            ));
        }
        if let Some(cycle) = &self.cycle {
            let standing = if cycle.reason.is_some() {
                "Blocked"
            } else {
                "Open"
            };
            let id = cycle.cycle_id.as_deref().unwrap_or_default();
            page.line(format!(
                "{standing} cycle {id}: {}",
                text::clip(&cycle.goal, 200)
            ));
        }
        self.optimizations
            .iter()
            .take(5)
            .for_each(|status| page.line(format!("Optimization {}", status.in_words())));
        if !self.scenarios.is_empty() {
            page.line(format!("Scenarios: {}.", text::some_of(&self.scenarios, 8)));
        }
        if self.checks > 0 {
            page.line(format!("Gates: {}.", text::counted(self.checks, "check")));
        }
        if !self.sessions.is_empty() {
            let sessions: Vec<_> = self
                .sessions
                .iter()
                .rev()
                .map(|entry| format!("{} ({})", entry.session_id, entry.status))
                .collect();
            page.line(format!(
                "Open testing sessions: {}.",
                text::some_of(&sessions, 5)
            ));
        }
        if !self.running.is_empty() {
            let jobs: Vec<_> = self
                .running
                .iter()
                .map(|job| format!("{} ({})", job.run_id, job.progress))
                .collect();
            page.line(format!("Running: {}.", text::some_of(&jobs, 8)));
        }
        page.line(format!("Next: {}", self.next_step));
    }
}
