//! What GitHub Actions and GitLab CI tell a job about its change.

use std::path::Path;

use serde_json::Value;

use crate::base::workspace::read_json;

pub struct Pipeline {
    /// `None` for a job that no change started, such as a scheduled one.
    pub event: Option<Event>,
    pub default_branch: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum Event {
    /// A pull request, or its turn in a merge queue.
    Merge {
        /// What it is merged into.
        branch: String,
        /// The commit of that branch which the job's own commit builds on, where the service says.
        base: Option<String>,
        /// The commit in which the service merged the two, to try them.
        trial_merge: Option<String>,
    },
    /// The push of a new branch or a tag has no commit `before` it.
    Push { before: Option<String> },
}

pub fn is_github() -> bool {
    variable("GITHUB_ACTIONS").is_some_and(|value| value == "true")
}

/// An empty one counts as unset, since both services set many so.
pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl Pipeline {
    /// `None` outside these two services.
    pub fn detect() -> Option<Self> {
        if is_github() {
            let payload = variable("GITHUB_EVENT_PATH")
                .and_then(|path| read_json(Path::new(&path), "the event").ok())
                .map(|(payload, _unknown_keys)| payload);
            Some(Self::of_github(variable, &payload.unwrap_or_default()))
        } else {
            variable("GITLAB_CI").map(|_| Self::of_gitlab(variable))
        }
    }

    fn of_github(variable: impl Fn(&str) -> Option<String>, payload: &Value) -> Self {
        let field = |pointer: &str| Some(payload.pointer(pointer)?.as_str()?.to_owned());
        let target = variable("GITHUB_BASE_REF").or_else(|| field("/pull_request/base/ref"));
        let event = if let Some(branch) = target {
            let is_merge_ref = variable("GITHUB_REF")
                .is_some_and(|name| name.starts_with("refs/pull/") && name.ends_with("/merge"));
            let own_head = field("/pull_request/head/sha");
            let trial_merge = variable("GITHUB_SHA")
                .filter(|commit| is_merge_ref && Some(commit) != own_head.as_ref());
            // The payload's `base.sha` may be older than what the pull request has merged since.
            Some(Event::Merge {
                branch,
                base: None,
                trial_merge,
            })
        } else if payload.get("merge_group").is_some() {
            let branch = field("/merge_group/base_ref").unwrap_or("the merge queue".to_owned());
            Some(Event::Merge {
                branch: branch.trim_start_matches("refs/heads/").to_owned(),
                base: commit(field("/merge_group/base_sha")),
                trial_merge: None,
            })
        } else {
            let is_push = variable("GITHUB_EVENT_NAME").is_some_and(|name| name == "push");
            is_push.then(|| Event::Push {
                before: commit(field("/before")),
            })
        };
        Self {
            event,
            default_branch: field("/repository/default_branch"),
        }
    }

    fn of_gitlab(variable: impl Fn(&str) -> Option<String>) -> Self {
        let target = variable("CI_MERGE_REQUEST_TARGET_BRANCH_NAME")
            .or_else(|| variable("CI_EXTERNAL_PULL_REQUEST_TARGET_BRANCH_NAME"));
        // The first is set only where the job runs on the merged result, as in a merge train.
        let base = commit(variable("CI_MERGE_REQUEST_TARGET_BRANCH_SHA"))
            .or_else(|| commit(variable("CI_MERGE_REQUEST_DIFF_BASE_SHA")));
        let before = commit(variable("CI_COMMIT_BEFORE_SHA"));
        let is_push = variable("CI_PIPELINE_SOURCE").is_some_and(|source| source == "push");
        let event = if target.is_some() || base.is_some() {
            Some(Event::Merge {
                branch: target.unwrap_or("the merge request's target".to_owned()),
                base,
                trial_merge: None,
            })
        } else {
            (is_push || before.is_some()).then_some(Event::Push { before })
        };
        Self {
            event,
            default_branch: variable("CI_DEFAULT_BRANCH"),
        }
    }
}

/// Both services write all zeros for no commit.
fn commit(id: Option<String>) -> Option<String> {
    id.filter(|id| id.chars().all(|digit| digit.is_ascii_hexdigit()))
        .filter(|id| id.chars().any(|digit| digit != '0'))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn variables(pairs: &'static str) -> impl Fn(&str) -> Option<String> {
        move |name| {
            let mut pairs = pairs.split(' ').filter_map(|pair| pair.split_once('='));
            let (_, value) = pairs.find(|(known, _)| *known == name)?;
            Some(value.to_owned())
        }
    }

    fn merge(branch: &str, base: Option<&str>, trial_merge: Option<&str>) -> Option<Event> {
        Some(Event::Merge {
            branch: branch.to_owned(),
            base: base.map(str::to_owned),
            trial_merge: trial_merge.map(str::to_owned),
        })
    }

    #[test]
    fn only_githubs_own_merge_commit_is_taken_for_one() {
        let on_merge_ref = "GITHUB_BASE_REF=stable GITHUB_REF=refs/pull/7/merge GITHUB_SHA=aa";
        for (pairs, head, expected) in [
            (on_merge_ref, "bb", Some("aa")),
            (on_merge_ref, "aa", None),
            ("GITHUB_BASE_REF=stable GITHUB_SHA=aa", "bb", None),
        ] {
            let payload = json!({"pull_request": {"head": {"sha": head}}});
            let event = Pipeline::of_github(variables(pairs), &payload).event;
            assert_eq!(event, merge("stable", None, expected), "{pairs} {head}");
        }
    }

    #[test]
    fn gitlab_prefers_the_merged_target_and_takes_zeros_for_no_commit() {
        for (pairs, expected) in [
            (
                "CI_MERGE_REQUEST_TARGET_BRANCH_NAME=a CI_MERGE_REQUEST_DIFF_BASE_SHA=11 \
                 CI_MERGE_REQUEST_TARGET_BRANCH_SHA=22",
                merge("a", Some("22"), None),
            ),
            (
                "CI_PIPELINE_SOURCE=push CI_COMMIT_BEFORE_SHA=0000",
                Some(Event::Push { before: None }),
            ),
            (
                "CI_PIPELINE_SOURCE=schedule CI_COMMIT_BEFORE_SHA=0000",
                None,
            ),
            ("CI_COMMIT_BEFORE_SHA=--upload-pack", None),
        ] {
            let event = Pipeline::of_gitlab(variables(pairs)).event;
            assert_eq!(event, expected, "{pairs}");
        }
    }
}
