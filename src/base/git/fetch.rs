//! Fetching from `origin`, which happens only when the command line asks for it.

use std::time::Duration;

use super::Git;
use crate::base::types::{Problem, ProblemCode, Result, text};

/// The whole history of a large repository takes far longer than any question to git.
const TIMEOUT: Duration = Duration::from_secs(1800);

/// How much history a fetch brings.
#[derive(Debug, Clone, Copy)]
pub enum Depth {
    /// So many commits from each tip. It cuts a history that is longer.
    Commits(usize),
    Whole,
}

impl Git<'_> {
    pub fn fetch(self, depth: Depth, refspecs: &[&str]) -> Result<()> {
        let option = match depth {
            Depth::Commits(count) => Some(format!("--depth={count}")),
            Depth::Whole => self.is_shallow().then(|| "--unshallow".to_owned()),
        };
        let mut arguments = vec!["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"];
        arguments.extend(option.as_deref());
        arguments.extend(["--", "origin"]);
        arguments.extend(refspecs);
        tracing::debug!(?arguments, "fetching");
        let fetch = self
            .query(&arguments)
            .env("GIT_TERMINAL_PROMPT", "0")
            .timeout(TIMEOUT);
        let Some(complaint) = fetch.complaint() else {
            return Ok(());
        };
        Err(Problem::new(
            ProblemCode::GitFailed,
            format!(
                "git could not fetch the base from origin: {}",
                text::clip(complaint.trim(), 300)
            ),
            "Check the base's name and the job's credentials, or check out the whole history.",
        ))
    }

    /// How many commits of HEAD's history this clone has.
    pub fn commit_count(self) -> Result<usize> {
        let count = self.line(&["rev-list", "--count", "HEAD"])?;
        Ok(count.and_then(|count| count.parse().ok()).unwrap_or(1))
    }

    /// As the commit itself names them, so also where a shallow clone ends.
    pub fn parents(self, commit: &str) -> Result<Vec<String>> {
        let object = self.text(&["cat-file", "commit", commit])?;
        let header = object.lines().take_while(|line| !line.is_empty());
        let parents = header.filter_map(|line| line.strip_prefix("parent "));
        Ok(parents.map(str::to_owned).collect())
    }
}
