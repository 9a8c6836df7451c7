//! An install or an uninstall as text.

use super::{Client, Installed, RECORD_FILE, SKILL_FILE};
use crate::base::types::{ProjectPath, text};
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
        page.line(format!("{lead} for {}.", self.client));
        if self.dry_run {
            self.write_files(page, "Would write", &self.written);
            self.write_files(page, "Would remove", &self.removed);
        } else {
            self.write_files(page, "Wrote", &self.written);
            self.write_files(page, "Removed", &self.removed);
        }
        self.write_files(page, "Left alone, as not testloop's own:", &self.kept);
        if self.dry_run {
            for line in self
                .diff
                .lines()
                .filter(|line| line.starts_with(['+', '-']))
            {
                page.line(line);
            }
        } else if has_changes && !self.uninstall {
            write_next_step(page, self.client);
        }
    }
}

impl Installed {
    fn write_files(&self, page: &mut Page, title: &str, files: &[ProjectPath]) {
        let mut parts = Vec::new();
        let mut skills = 0;
        for file in files {
            if file.name() == SKILL_FILE && files.len() > MAX_FILES_NAMED {
                skills += 1;
            } else if file.name() != RECORD_FILE {
                parts.push(file.to_string());
            }
        }
        if skills > 0 {
            let folder = self.client.skills_folder();
            parts.push(format!("{} in {folder}", text::counted(skills, "skill")));
        }
        if !parts.is_empty() {
            page.line(format!("{title} {}.", parts.join(", ")));
        }
    }
}

fn write_next_step(page: &mut Page, client: Client) {
    let consent = match client {
        Client::Codex => "trust the project",
        _ => "allow the server",
    };
    page.line(format!(
        "Next: restart {client}, and {consent} when it asks."
    ));
    if client == Client::ClaudeCode {
        page.line("This sets up no hooks. The plugin has them, with the same server and skills.");
    }
}
