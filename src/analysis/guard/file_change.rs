//! Two versions of one file.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use super::config_changes;
use crate::analysis::file_roles::Role;
use crate::analysis::languages::{self, Language, Outline, TestItem};
use crate::base::types::{ProjectPath, text};

const MAX_DIFF_BYTES: usize = 4000;
/// After this a diff is still right, but may be longer than it need be.
const DIFF_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum When {
    Before,
    After,
}

impl When {
    pub fn other(self) -> Self {
        match self {
            Self::Before => Self::After,
            Self::After => Self::Before,
        }
    }
}

/// One version of a file.
#[derive(Debug)]
pub struct Version {
    /// `None` for what is not text.
    pub text: Option<String>,
    pub outline: Option<Outline>,
}

impl Version {
    pub fn parse(path: &ProjectPath, role: Role, text: Option<String>) -> Rc<Self> {
        let outline = text
            .as_ref()
            .and_then(|text| Outline::of(path, text, role.is_for_tests()));
        Rc::new(Self { text, outline })
    }
}

#[derive(Debug)]
pub struct FileChange {
    pub path: ProjectPath,
    pub role: Role,
    /// `None` where the file does not exist.
    pub before: Option<Rc<Version>>,
    pub after: Option<Rc<Version>>,
    /// Set when `before` is not as it was written, since its tests have today's names for the code.
    pub renames: Option<Renames>,
}

#[derive(Debug)]
pub struct Renames {
    pub as_written: Rc<Version>,
    /// Each earlier name, by the present one.
    pub earlier_names: BTreeMap<String, String>,
}

impl FileChange {
    pub fn of_texts(
        path: &ProjectPath,
        role: Role,
        before: Option<String>,
        after: Option<String>,
    ) -> Self {
        Self {
            path: path.clone(),
            role,
            before: before.map(|text| Version::parse(path, role, Some(text))),
            after: after.map(|text| Version::parse(path, role, Some(text))),
            renames: None,
        }
    }

    pub fn language(&self) -> Option<&'static dyn Language> {
        languages::of(&self.path)
    }

    pub fn version(&self, when: When) -> Option<&Version> {
        match when {
            When::Before => self.before.as_deref(),
            When::After => self.after.as_deref(),
        }
    }

    pub fn text(&self, when: When) -> &str {
        self.version(when)
            .and_then(|version| version.text.as_deref())
            .unwrap_or_default()
    }

    /// The earlier text, before any rename was followed.
    pub fn text_as_written(&self) -> &str {
        match &self.renames {
            Some(renames) => renames.as_written.text.as_deref().unwrap_or_default(),
            None => self.text(When::Before),
        }
    }

    /// An earlier item's place in that text.
    pub fn bytes_as_written(&self, item: &TestItem) -> Option<Range<usize>> {
        let Some(renames) = &self.renames else {
            return Some(item.bytes.clone());
        };
        let index = self
            .items(When::Before)
            .iter()
            .position(|own| std::ptr::eq(own, item))?;
        Some(
            renames
                .as_written
                .outline
                .as_ref()?
                .items
                .get(index)?
                .bytes
                .clone(),
        )
    }

    pub fn outline(&self, when: When) -> Option<&Outline> {
        self.version(when)?.outline.as_ref()
    }

    pub fn items(&self, when: When) -> &[TestItem] {
        self.outline(when).map_or(&[], |outline| &outline.items)
    }

    pub fn is_parsed(&self) -> bool {
        self.before
            .iter()
            .chain(&self.after)
            .all(|version| version.outline.is_some())
    }

    /// Whether tests, or what runs them, changed in more than comments and layout.
    pub fn touches_tests(&self) -> bool {
        match self.role {
            Role::Prose | Role::Data | Role::CiConfig => false,
            Role::Manifest => config_changes::test_sections_differ(self),
            Role::Product => self.test_code_differs(),
            Role::Test | Role::Harness => !self.is_parsed() || self.test_code_differs(),
        }
    }

    fn test_code_differs(&self) -> bool {
        let items = |when| {
            self.items(when)
                .iter()
                .map(|item| (&item.name, &item.fingerprint))
        };
        items(When::Before).ne(items(When::After))
            || self.support_fingerprint(When::Before) != self.support_fingerprint(When::After)
    }

    /// `None` for production code with no inline tests, as for a file that does not exist.
    fn support_fingerprint(&self, when: When) -> Option<&str> {
        self.outline(when)
            .filter(|outline| self.role != Role::Product || !outline.inline_tests.is_empty())
            .map(|outline| outline.support_fingerprint.as_str())
    }

    /// Whether what is tested changed in more than comments and layout.
    pub fn touches_product(&self) -> bool {
        let code = |when| {
            self.outline(when)
                .map(|outline| &outline.production.fingerprint)
        };
        match self.role {
            Role::Product => !self.is_parsed() || code(When::Before) != code(When::After),
            Role::Data | Role::Manifest => true,
            Role::Prose | Role::CiConfig | Role::Test | Role::Harness => false,
        }
    }

    /// The same, without data and manifests.
    pub fn touches_production_code(&self) -> bool {
        self.role == Role::Product && self.touches_product()
    }

    /// The numbers of the lines that only the new version has.
    pub fn added_lines(&self) -> BTreeSet<u32> {
        line_diff(self.text(When::Before), self.text(When::After))
            .iter_all_changes()
            .filter(|change| change.tag() == ChangeTag::Insert)
            .filter_map(|change| Some(change.new_index()? as u32 + 1))
            .collect()
    }

    pub fn short_diff(&self) -> String {
        short_diff(self.text_as_written(), self.text(When::After))
    }

    /// `path` is what it calls the file.
    pub fn unified_diff(&self, path: &str) -> String {
        let name = |when, side| match self.version(when) {
            Some(_) => format!("{side}/{path}"),
            None => "/dev/null".to_owned(),
        };
        line_diff(self.text(When::Before), self.text(When::After))
            .unified_diff()
            .header(&name(When::Before, "a"), &name(When::After, "b"))
            .to_string()
    }
}

pub(super) fn line_diff<'a>(before: &'a str, after: &'a str) -> TextDiff<'a, 'a, str> {
    TextDiff::configure()
        .timeout(DIFF_TIMEOUT)
        .diff_lines(before, after)
}

/// A diff for a person to read, of bounded size.
pub fn short_diff(before: &str, after: &str) -> String {
    let before = as_whole_lines(before);
    let after = as_whole_lines(after);
    let diff = line_diff(&before, &after);
    text::clip(
        &diff.unified_diff().context_radius(2).to_string(),
        MAX_DIFF_BYTES,
    )
}

fn as_whole_lines(text: &str) -> String {
    match text.trim_matches('\n') {
        "" => String::new(),
        lines => format!("{lines}\n"),
    }
}
