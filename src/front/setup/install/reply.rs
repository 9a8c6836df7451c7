//! An install or an uninstall as text.

use std::collections::BTreeMap;

use super::{Client, Installed, RECORD_FILE, SKILL_FILE};
use crate::base::types::text;
use crate::engine::tool::{Page, Reply};

/// In a list of more files than this, skills are only counted.
const MAX_FILES_NAMED: usize = 2;

impl Reply for Installed {
    fn write(&self, page: &mut Page) {
        let has_changes = !self.written.is_empty() || !self.removed.is_empty();
        let lead = if !has_changes {
            "Nothing to change"
        } else if self.dry_run {
            "A dry run, which changed nothing,"
        } else if self.uninstall {
            "Uninstalled"
        } else {
            "Installed"
        };
        let names: Vec<_> = self.clients.iter().map(|client| client.as_str()).collect();
        page.line(format!("{lead} for {}.", names.join(", ")));
        let (wrote, removed) = match self.dry_run {
            true => ("Would write", "Would remove"),
            false => ("Wrote", "Removed"),
        };
        write_files(page, wrote, &self.written);
        write_files(page, removed, &self.removed);
        write_files(page, "Left alone, as not testloop's own:", &self.kept);
        if let Some(copy) = &self.program_copy {
            page.line(format!(
                "{wrote} {copy}, a copy of testloop, which was started from a cache."
            ));
        }
        if self.dry_run {
            let changed = self
                .diff
                .lines()
                .filter(|line| line.starts_with(['+', '-']));
            changed
                .filter(|line| !line.starts_with("--- "))
                .for_each(|line| page.line(line));
        } else if has_changes && !self.uninstall {
            self.write_approval(page);
            self.clients
                .iter()
                .for_each(|client| page.line(self.next_step(*client)));
        }
    }
}

impl Installed {
    fn write_approval(&self, page: &mut Page) {
        if !self.clients.iter().any(|client| client.keeps_approvals()) {
            return;
        }
        let reach =
            "They run the project's tests and commands as you, outside the client's sandbox";
        page.line(match self.approve_tools {
            true => format!(
                "testloop's tools need no approval now, for anyone who has these files. {reach}."
            ),
            false => format!(
                "The client will ask before it calls testloop's tools, unless you install with --approve-tools. {reach}."
            ),
        });
    }

    fn next_step(&self, client: Client) -> String {
        let consent = match client {
            Client::Codex if self.hooks => "trust the project, and approve its hooks in /hooks",
            Client::Codex | Client::Gemini => "trust the project when it asks",
            Client::Copilot => {
                "trust the folder. With --allow-tool=testloop it does not ask for each call"
            }
            Client::OpenCode => "ask it to call check_change: it has no hooks",
            Client::ClaudeCode | Client::Cursor | Client::VsCode => "allow the server when it asks",
        };
        format!("Next: restart {client}, and {consent}.")
    }
}

fn write_files(page: &mut Page, title: &str, files: &[String]) {
    let mut parts = Vec::new();
    let mut skills: BTreeMap<&str, usize> = BTreeMap::new();
    for file in files.iter().filter(|file| !file.ends_with(RECORD_FILE)) {
        match file.rsplitn(3, '/').collect::<Vec<_>>()[..] {
            [SKILL_FILE, _, folder] if files.len() > MAX_FILES_NAMED => {
                *skills.entry(folder).or_default() += 1
            }
            _ => parts.push(file.clone()),
        }
    }
    parts.extend(
        skills
            .iter()
            .map(|(folder, count)| format!("{} in {folder}", text::counted(*count, "skill"))),
    );
    if !parts.is_empty() {
        page.line(format!("{title} {}.", parts.join(", ")));
    }
}
