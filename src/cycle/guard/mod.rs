//! The guard's rules: pure functions over two versions of a project and their test results.

pub mod harness;
pub mod ids;
pub mod outcomes;
pub mod pairs;
pub mod roles;
pub mod splice;
pub mod suspicions;
pub mod weakening;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use similar::{ChangeTag, TextDiff};

use crate::model::{Outcome, Trial, text};
use crate::runners::SuiteSpec;
use crate::syntax::{Outline, Unit};
use crate::triage::signature;
use roles::Role;

const DIFF_BYTES: usize = 4000;

/// What a run said of one case.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Seen {
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<SeenFailure>,
    /// It did not run, and is known from its source alone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_parsed: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SeenFailure {
    pub signature: String,
    pub message: String,
    pub file: Option<String>,
    pub line: Option<u32>,
}

pub type Cases = BTreeMap<String, Seen>;

impl Seen {
    pub fn new(outcome: Outcome) -> Self {
        Self {
            outcome,
            failure: None,
            is_parsed: false,
        }
    }

    pub fn of(trial: &Trial) -> Self {
        let failure = trial.failure.as_deref().map(|failure| {
            let headline = failure.headline();
            let values = failure.expected.as_ref().zip(failure.actual.as_ref());
            let message = match values {
                Some((expected, actual)) => format!("expected {expected}, got {actual}"),
                None => headline.lines().next().unwrap_or_default().to_owned(),
            };
            SeenFailure {
                signature: signature(failure),
                message: text::clip(&message, 300),
                file: failure.location.as_ref().map(|at| at.file.clone()),
                line: failure.location.as_ref().map(|at| at.line),
            }
        });
        Self {
            failure,
            ..Self::new(trial.outcome)
        }
    }

    pub fn message(&self) -> &str {
        self.failure
            .as_ref()
            .map_or("it did not build or run", |failure| &failure.message)
    }
}

/// One version of a file.
#[derive(Debug, Default)]
pub struct Version {
    /// `None` for what is not text.
    pub text: Option<String>,
    pub outline: Option<Outline>,
}

#[derive(Debug)]
pub struct FileChange {
    pub path: String,
    pub role: Role,
    pub before: Option<Rc<Version>>,
    pub after: Option<Rc<Version>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum When {
    Before,
    After,
}

impl When {
    pub fn other(self) -> Self {
        if self == Self::Before {
            Self::After
        } else {
            Self::Before
        }
    }
}

impl FileChange {
    pub fn version(&self, when: When) -> Option<&Version> {
        if when == When::Before {
            self.before.as_deref()
        } else {
            self.after.as_deref()
        }
    }

    pub fn text(&self, when: When) -> &str {
        self.version(when)
            .and_then(|version| version.text.as_deref())
            .unwrap_or_default()
    }

    pub fn outline(&self, when: When) -> Option<&Outline> {
        self.version(when)?.outline.as_ref()
    }

    pub fn units(&self, when: When) -> &[Unit] {
        self.outline(when).map_or(&[], |outline| &outline.units)
    }

    pub fn is_parsed(&self) -> bool {
        self.before
            .iter()
            .chain(&self.after)
            .all(|version| version.outline.is_some())
    }

    /// Whether tests, or what runs them, changed in more than comments and layout.
    pub fn touches_tests(&self) -> bool {
        let side = |when| {
            let units = self
                .units(when)
                .iter()
                .map(|unit| (&unit.name, &unit.fingerprint));
            let has_support = |it: &&Outline| self.role != Role::Product || !it.inline.is_empty();
            let support = self
                .outline(when)
                .filter(has_support)
                .map(|it| &it.support_fingerprint);
            (units.collect::<Vec<_>>(), support)
        };
        match self.role {
            Role::Prose | Role::Data | Role::Gate => false,
            Role::Manifest => self.sections(When::Before) != self.sections(When::After),
            Role::Product => side(When::Before) != side(When::After),
            Role::Test | Role::Harness => {
                !self.is_parsed() || side(When::Before) != side(When::After)
            }
        }
    }

    /// Whether what is tested changed in more than comments and layout.
    pub fn touches_product(&self) -> bool {
        let code = |when| {
            self.outline(when)
                .map(|outline| &outline.product.fingerprint)
        };
        match self.role {
            Role::Product => !self.is_parsed() || code(When::Before) != code(When::After),
            Role::Data | Role::Manifest => true,
            Role::Prose | Role::Gate | Role::Test | Role::Harness => false,
        }
    }

    fn sections(&self, when: When) -> Vec<(String, serde_json::Value)> {
        harness::test_sections(&self.path, self.text(when))
    }

    /// The numbers of the lines that only this version has.
    pub fn own_lines(&self, when: When) -> BTreeSet<u32> {
        let diff = line_diff(self.text(when.other()), self.text(when));
        let added = diff
            .iter_all_changes()
            .filter(|change| change.tag() == ChangeTag::Insert);
        added
            .filter_map(|change| Some(change.new_index()? as u32 + 1))
            .collect()
    }

    pub fn unified_diff(&self) -> String {
        let name = |when, side| match self.version(when) {
            Some(_) => format!("{side}/{}", self.path),
            None => "/dev/null".to_owned(),
        };
        line_diff(self.text(When::Before), self.text(When::After))
            .unified_diff()
            .header(&name(When::Before, "a"), &name(When::After, "b"))
            .to_string()
    }
}

fn line_diff<'a>(before: &'a str, after: &'a str) -> TextDiff<'a, 'a, str> {
    TextDiff::configure()
        .timeout(std::time::Duration::from_secs(2))
        .diff_lines(before, after)
}

/// A diff for a person to read, of bounded size.
pub fn short_diff(before: &str, after: &str) -> String {
    let [before, after] = [before, after].map(|it| format!("{}\n", it.trim_end_matches('\n')));
    let diff = line_diff(
        before.trim_start_matches('\n'),
        after.trim_start_matches('\n'),
    );
    text::clip(
        &diff.unified_diff().context_radius(2).to_string(),
        DIFF_BYTES,
    )
}

/// An earlier state of the project beside the present one.
#[derive(Clone, Copy)]
pub struct Comparison<'a> {
    pub changes: &'a [FileChange],
    pub suites: &'a [SuiteSpec],
    pub before: &'a Cases,
    pub after: &'a Cases,
}

#[cfg(test)]
mod tests;
