//! The project's status as text.

use super::{LatestRun, Status};
use crate::base::types::{RunStatus, text};
use crate::engine::testing::Scope;
use crate::engine::tool::{Page, Reply, counts_in_words, verdict_word};

const OPTIMIZATIONS_SHOWN: usize = 5;

impl Reply for Status {
    fn write(&self, page: &mut Page) {
        write_suites(page, self);
        if !self.not_run.is_empty() {
            let not_run = text::clip(&self.not_run.join("; "), 500);
            page.line(format!("Not run: {not_run}."));
        }
        page.problems(&self.problems);
        let detection = if self.suites.iter().all(|suite| suite.configured) {
            ""
        } else {
            ", under `detect = true`"
        };
        for suggestion in &self.suggested {
            page.line(format!(
                "To run the {} tests, put this in testloop.toml{detection}:",
                suggestion.tool
            ));
            for line in suggestion.config.lines() {
                page.line(line);
            }
        }
        if let Some(run) = &self.latest_run {
            write_latest_run(page, run);
        }
        write_other_loops(page, self);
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

fn write_suites(page: &mut Page, status: &Status) {
    page.line(format!(
        "{} in {}",
        text::counted(status.suites.len(), "suite"),
        status.root
    ));
    let next = page.list(&status.suites, |page, _, suite| {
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
            status.suites.len() - next
        ));
    }
}

fn write_latest_run(page: &mut Page, run: &LatestRun) {
    let mut details = vec![run.run_id.as_str()];
    if run.status != RunStatus::Finished {
        details.push(run.status.as_str());
    }
    if run.scope == Scope::Partial {
        details.push("partial");
    }
    if run.stale {
        details.push("stale: files have changed");
    }
    page.line(format!(
        "Latest run: {}, {} ({}).",
        verdict_word(run.verdict),
        counts_in_words(&run.counts),
        details.join("; ")
    ));
}

fn write_other_loops(page: &mut Page, status: &Status) {
    if let Some(cycle) = &status.cycle {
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
    for optimization in status.optimizations.iter().take(OPTIMIZATIONS_SHOWN) {
        page.line(format!("Optimization {}", optimization.in_words()));
    }
    if !status.scenarios.is_empty() {
        page.line(format!(
            "Scenarios: {}.",
            text::some_of(&status.scenarios, 8)
        ));
    }
    if status.checks > 0 {
        page.line(format!("Gates: {}.", text::counted(status.checks, "check")));
    }
    if !status.sessions.is_empty() {
        let sessions: Vec<_> = status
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
}
