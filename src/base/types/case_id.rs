//! The ids of cases.
//!
//! A runner names a case in its own way, as in `tests/test_cart.py::test_total[empty]`. The suite's
//! name in front makes that unique in the project: `pytest::tests/test_cart.py::test_total[empty]`.
//! Ids nest: a file, class, module or parent test leads the ids of its members.

use super::text_newtype::text_newtype;

const SEPARATOR: &str = "::";
/// What follows a parent's id in a member's: a test, a parameter row, a subtest, a nested title.
const MEMBER_SEPARATORS: &[&str] = &[SEPARATOR, "[", "/", " > "];

text_newtype!(
    /// `SUITE::RUNNER-ID`, as the store keeps it and replies show it.
    CaseId
);

text_newtype!(
    /// A case as its runner names it, without the suite.
    RunnerId
);

impl CaseId {
    pub fn new(suite: &str, runner_id: &str) -> Self {
        Self(format!("{suite}{SEPARATOR}{runner_id}"))
    }

    /// Empty for a name that has no suite in front.
    pub fn suite(&self) -> &str {
        self.split().0
    }

    pub fn runner_id(&self) -> RunnerId {
        self.split().1.into()
    }

    /// How `outer` spells an id of a package that it covers: `vitest@web::a.test.js::sums` becomes
    /// `vitest::web/a.test.js::sums`. `None` when its suite's name has no folder below that of `outer`.
    pub fn in_covering_suite(&self, outer: &str) -> Option<Self> {
        let (_, package) = self.suite().split_once('@')?;
        let inside = match outer.split_once('@') {
            Some((_, folder)) => package.strip_prefix(folder)?.strip_prefix('/')?,
            None => package,
        };
        Some(Self::new(outer, &format!("{inside}/{}", self.runner_id())))
    }

    /// Suite names hold no colon, so the first split is right.
    fn split(&self) -> (&str, &str) {
        self.0.split_once(SEPARATOR).unwrap_or(("", &self.0))
    }

    /// Whether this is a member of `parent`, at any depth.
    pub fn is_within(&self, parent: &str) -> bool {
        is_within(self, parent)
    }
}

impl RunnerId {
    /// `container` is a file, a package or a class, as the runner has it.
    pub fn new(container: &str, name: &str) -> Self {
        Self(format!("{container}{SEPARATOR}{name}"))
    }

    /// The file, package or class that leads it. For the id of a whole file, that file.
    pub fn container(&self) -> &str {
        self.0
            .split_once(SEPARATOR)
            .map_or(&self.0, |(container, _)| container)
    }

    /// What follows the container. `None` for the id of a whole file or package.
    pub fn name(&self) -> Option<&str> {
        self.0.split_once(SEPARATOR).map(|(_, name)| name)
    }

    /// Whether this is a member of `parent`, at any depth.
    pub fn is_within(&self, parent: &str) -> bool {
        is_within(self, parent)
    }

    /// Each start of it of which it is a member, nearest first.
    pub fn parents(&self) -> impl Iterator<Item = &str> {
        self.0
            .rmatch_indices([':', '[', '/', ' '])
            .map(|(end, _)| &self.0[..end])
            .filter(|parent| self.is_within(parent))
    }
}

/// Whether `id` is a member of `parent`. For parts of ids, which have no type of their own.
pub fn is_within(id: &str, parent: &str) -> bool {
    id.strip_prefix(parent).is_some_and(|rest| {
        MEMBER_SEPARATORS
            .iter()
            .any(|separator| rest.starts_with(separator))
    })
}

/// Whether `short` is `id` with leading parts left out.
pub fn is_short_for(id: &str, short: &str) -> bool {
    id.strip_suffix(short).is_some_and(|lead| {
        let is_a_class_without_its_package =
            lead.ends_with('.') && short.starts_with(char::is_uppercase);
        lead.ends_with(SEPARATOR) || lead.ends_with(" > ") || is_a_class_without_its_package
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_splits_at_its_first_separator_only() {
        let id = CaseId::new("unit", "a.py::Cart::total[x::y]");
        assert_eq!(id.suite(), "unit");
        assert_eq!(id.runner_id().container(), "a.py");
        assert_eq!(id.runner_id().name(), Some("Cart::total[x::y]"));
    }

    #[test]
    fn a_member_starts_with_its_parent_and_a_separator() {
        let id = CaseId::new("unit", "a.py::total[empty]");
        assert!(id.is_within("unit::a.py") && id.is_within("unit::a.py::total"));
        assert!(!id.is_within("unit::a.py::tot") && !id.is_within(&id));
    }
}
