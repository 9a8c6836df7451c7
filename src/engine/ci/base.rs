//! Finds the commit that a change is measured from, in a clone that may lack it.
//!
//! A [`Target`] lists the ways to name one revision. The first that the clone has is used. If it has
//! none, or its history is too short to show where HEAD left that revision, both are fetched to a
//! growing depth, and at last whole.

use tracing::debug;

use super::pipeline::Event;
use crate::base::git::{Depth, Git};
use crate::base::types::{Problem, ProblemCode, Result, text};

const USUAL_DEFAULT_BRANCHES: [&str; 2] = ["main", "master"];
/// How many commits each round of fetching adds to those that the clone had.
const DEEPENINGS: [usize; 4] = [1, 20, 200, 2000];

/// Where HEAD left a revision.
pub struct Fork {
    /// The revision, for a reader.
    pub name: String,
    pub commit: String,
    /// Whether the revision has commits that HEAD lacks.
    pub has_moved_on: bool,
}

pub struct Target {
    kind: Kind,
    candidates: Vec<Candidate>,
    /// For a commit that may no longer exist, as after a forced push.
    fallback: Option<Box<Target>>,
}

enum Kind {
    /// As someone typed it.
    Named(String),
    /// The base of an event, in words.
    OfEvent(String),
    DefaultBranch,
}

struct Candidate {
    revision: String,
    /// What fetches it. Without one, it can only turn up in HEAD's history.
    refspec: Option<String>,
}

/// Whether the revision itself is wanted, or the place where HEAD left it.
#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    Tip,
    Fork,
}

impl Candidate {
    fn local(revision: &str) -> Self {
        Self {
            revision: revision.to_owned(),
            refspec: None,
        }
    }

    fn commit(id: &str) -> Self {
        Self {
            revision: id.to_owned(),
            refspec: Some(id.to_owned()),
        }
    }

    fn branch(name: &str) -> Self {
        Self {
            revision: format!("origin/{name}"),
            refspec: Some(format!("+refs/heads/{name}:refs/remotes/origin/{name}")),
        }
    }

    fn tag(name: &str) -> Self {
        Self {
            revision: format!("refs/tags/{name}"),
            refspec: Some(format!("refs/tags/{name}:refs/tags/{name}")),
        }
    }
}

impl Target {
    fn new(kind: Kind, candidates: Vec<Candidate>) -> Self {
        Self {
            kind,
            candidates,
            fallback: None,
        }
    }

    pub fn named(revision: &str) -> Self {
        let mut candidates = vec![Candidate::local(revision)];
        if revision.len() >= 40 && revision.chars().all(|digit| digit.is_ascii_hexdigit()) {
            candidates.push(Candidate::commit(revision));
        } else if !revision.contains([':', '*']) {
            let branch = revision.strip_prefix("origin/").unwrap_or(revision);
            candidates.extend([Candidate::branch(branch), Candidate::tag(revision)]);
        }
        Self::new(Kind::Named(revision.to_owned()), candidates)
    }

    pub fn default_branch(known: Option<&str>) -> Self {
        let mut candidates = Vec::new();
        if let Some(name) = known {
            candidates.extend([Candidate::branch(name), Candidate::local(name)]);
        } else {
            candidates.push(Candidate::local("origin/HEAD"));
            candidates.extend(USUAL_DEFAULT_BRANCHES.map(Candidate::branch));
            candidates.extend(USUAL_DEFAULT_BRANCHES.map(Candidate::local));
        }
        Self::new(Kind::DefaultBranch, candidates)
    }

    pub fn of_event(
        event: &Event,
        default_branch: Option<&str>,
        git: Git,
        head: &str,
    ) -> Result<Self> {
        match event {
            Event::Merge {
                branch,
                base,
                trial_merge,
            } => {
                let parents = git.parents(head)?;
                let candidates = match (&parents[..], base) {
                    ([first, _], _) if trial_merge.as_deref() == Some(head) => {
                        vec![Candidate {
                            refspec: Some(head.to_owned()),
                            ..Candidate::commit(first)
                        }]
                    }
                    (_, Some(base)) => vec![Candidate::commit(base)],
                    (_, None) => vec![
                        Candidate::branch(branch),
                        Candidate::local(&format!("refs/heads/{branch}")),
                    ],
                };
                Ok(Self::new(Kind::OfEvent(branch.clone()), candidates))
            }
            Event::Push { before: None } => Ok(Self::default_branch(default_branch)),
            Event::Push {
                before: Some(before),
            } => Ok(Self {
                kind: Kind::OfEvent("the commit before the push".to_owned()),
                candidates: vec![Candidate::commit(before)],
                fallback: Some(Box::new(Self::default_branch(default_branch))),
            }),
        }
    }

    pub fn fork(&self, git: Git, may_fetch: bool) -> Result<Fork> {
        self.locate(git, Wanted::Fork, may_fetch)
    }

    pub fn tip(&self, git: Git, may_fetch: bool) -> Result<Fork> {
        self.locate(git, Wanted::Tip, may_fetch)
    }

    fn locate(&self, git: Git, wanted: Wanted, may_fetch: bool) -> Result<Fork> {
        let fetched = match may_fetch && !self.is_at_hand(git, wanted) {
            true => self.fetch(git, wanted),
            false => Ok(()),
        };
        let Some((candidate, tip)) = self.in_clone(git) else {
            return match &self.fallback {
                Some(fallback) if may_fetch || !git.is_shallow() => {
                    fallback.locate(git, wanted, may_fetch)
                }
                _ => Err(fetched.err().unwrap_or_else(|| self.missing(git))),
            };
        };
        let commit = match wanted {
            Wanted::Tip => tip.clone(),
            Wanted::Fork => git
                .merge_base(&tip)
                .map_err(|problem| fetched.err().unwrap_or(problem))?,
        };
        let name = match &self.kind {
            Kind::Named(name) | Kind::OfEvent(name) => name,
            Kind::DefaultBranch => &candidate.revision,
        };
        debug!(name, commit, "chose the base");
        Ok(Fork {
            name: name.clone(),
            has_moved_on: commit != tip,
            commit,
        })
    }

    fn in_clone(&self, git: Git) -> Option<(&Candidate, String)> {
        let mut candidates = self.candidates.iter();
        candidates.find_map(|candidate| Some((candidate, git.resolve(&candidate.revision).ok()?)))
    }

    /// Where a shallow history ends above a common ancestor, a newer one may lie behind the cut.
    fn is_at_hand(&self, git: Git, wanted: Wanted) -> bool {
        let Some((_, tip)) = self.in_clone(git) else {
            return false;
        };
        if wanted == Wanted::Tip || !git.is_shallow() {
            return true;
        }
        let Ok(ancestor) = git.merge_base(&tip) else {
            return false;
        };
        let is_whole_above = || {
            let above = git.commits(&["HEAD", &tip, &format!("^{ancestor}")]);
            above.is_ok_and(|above| above.iter().all(|commit| !commit.parents.is_empty()))
        };
        ancestor == tip || is_whole_above()
    }

    /// Returns the first fault, which is about the likeliest reading of the name.
    fn fetch(&self, git: Git, wanted: Wanted) -> Result<()> {
        let refspecs = self.candidates.iter();
        let mut attempts: Vec<_> = refspecs
            .filter_map(|candidate| candidate.refspec.as_deref())
            .map(Some)
            .collect();
        if matches!(self.kind, Kind::Named(_)) {
            attempts.push(None);
        }
        let mut first_fault = Ok(());
        for refspec in attempts {
            let fetched = self.deepen(git, wanted, refspec);
            if self.is_at_hand(git, wanted) {
                return Ok(());
            }
            first_fault = first_fault.and(fetched);
        }
        first_fault
    }

    fn deepen(&self, git: Git, wanted: Wanted, refspec: Option<&str>) -> Result<()> {
        if git.is_shallow() {
            let head = git.resolve("HEAD")?;
            let present = git.commit_count()?;
            let tips: Vec<_> = refspec.into_iter().chain([head.as_str()]).collect();
            for more in DEEPENINGS {
                // The remote does not know a commit that the job made. Fetching all needs no tip.
                if git.fetch(Depth::Commits(present + more), &tips).is_err() {
                    break;
                }
                if self.is_at_hand(git, wanted) {
                    return Ok(());
                }
            }
        }
        git.fetch(Depth::Whole, refspec.as_slice())
    }

    fn missing(&self, git: Git) -> Problem {
        let problem = |cause, remedy| Problem::new(ProblemCode::UnknownRevision, cause, remedy);
        match &self.kind {
            Kind::Named(name) => git
                .resolve(name)
                .err()
                .unwrap_or_else(|| Problem::internal("the base appeared meanwhile")),
            Kind::OfEvent(name) => problem(
                format!("this clone lacks the base, {}", text::clip(name, 100)),
                "Pass `--fetch`, or check out the whole history.",
            ),
            Kind::DefaultBranch => problem(
                "there is no main or master branch to measure from".to_owned(),
                "Pass `base`. Where only origin has the branch, pass `--fetch` at the command line.",
            ),
        }
    }
}
