//! An installation, and a check-up.

use super::{Exit, Page, Reply};
use crate::model::text;
use crate::setup::doctor::{Checkup, Health};
use crate::setup::install::{Client, Installed};

impl Reply for Installed {
    fn write(&self, page: &mut Page) {
        let is_idle = self.written.is_empty() && self.removed.is_empty();
        let lead = match (is_idle, self.dry_run, self.uninstall) {
            (true, ..) => "Nothing to change",
            (_, true, _) => "A dry run, which changed nothing,",
            (_, _, true) => "Uninstalled",
            _ => "Installed",
        };
        page.line(format!("{lead} for {}.", self.client));
        let verbs = if self.dry_run {
            ["Would write", "Would remove"]
        } else {
            ["Wrote", "Removed"]
        };
        for (title, files) in [
            (verbs[0], &self.written),
            (verbs[1], &self.removed),
            ("Left alone, as not testloop's own:", &self.kept),
        ] {
            let (skills, others): (Vec<_>, Vec<_>) = files
                .iter()
                .cloned()
                .partition(|it| it.ends_with("SKILL.md") && files.len() > 2);
            let skills = (!skills.is_empty()).then(|| {
                format!(
                    "{} in {}",
                    text::counted(skills.len(), "skill"),
                    self.client.places()[1]
                )
            });
            let parts: Vec<_> = others
                .into_iter()
                .filter(|it| !it.ends_with("-skills.json"))
                .chain(skills)
                .collect();
            if !parts.is_empty() {
                page.line(format!("{title} {}.", parts.join(", ")));
            }
        }
        self.diff
            .lines()
            .filter(|line| self.dry_run && line.starts_with(['+', '-']))
            .for_each(|line| page.line(line));
        if !(self.dry_run || self.uninstall || is_idle) {
            let trust = if self.client == Client::Codex {
                "trust the project"
            } else {
                "allow the server"
            };
            page.line(format!(
                "Next: restart {}, and {trust} when it asks.",
                self.client
            ));
            if self.client == Client::ClaudeCode {
                page.line(
                    "This sets up no hooks. The plugin has them, with the same server and skills.",
                );
            }
        }
    }
}

impl Reply for Checkup {
    fn write(&self, page: &mut Page) {
        let broken = self
            .checks
            .iter()
            .filter(|check| check.status == Health::Broken)
            .count();
        page.line(format!("{}.", text::counted(broken, "problem")));
        self.checks.iter().for_each(|it| {
            page.block(
                &format!("{:7}{}: ", it.status.as_str(), it.name),
                &text::clip(&it.detail, 400),
            )
        });
    }

    fn exit(&self) -> Exit {
        if self
            .checks
            .iter()
            .any(|check| check.status == Health::Broken)
        {
            Exit::Failed
        } else {
            Exit::Success
        }
    }
}
