//! Between the names that the frameworks give a test and its id.
//!
//! One test has many spellings: `adds(int, int)[1]` in Gradle and Surefire 3, `adds{int, int}[1]` in
//! Surefire 2. The id drops the parameter types, so that it outlasts an upgrade and a row is a
//! member of its method.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::types::RunnerId;
use crate::base::types::text::pattern;

static WITH_SIGNATURE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?s)^(?<method>[^(\[{]*[^(\[{ ])(?:\([^()]*\)|\{[^{}]*\}) ?(?<row>\[.*)?$")
});
/// Surefire puts an execution's `reportNameSuffix` after the class.
static WITH_SUFFIX: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?<class>[\w.$]+)\((?<suffix>.+)\)$"));
static IDENTIFIER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\w+$"));
/// What the frameworks call a result that belongs to the class, such as a failed `@BeforeAll`.
const CLASS_RESULTS: &[&str] = &[
    "",
    "(unnamed)",
    "classMethod",
    "executionError",
    "initializationError",
];

/// A test as a tool reported it.
pub struct ReportedName<'a> {
    /// With its package, and without the classes nested in it.
    pub class: &'a str,
    nested: Vec<&'a str>,
    /// `None` for a result of the class itself.
    method: Option<String>,
    pub suffix: Option<&'a str>,
}

impl<'a> ReportedName<'a> {
    pub fn new(class: &'a str, name: &str) -> Self {
        let (binary_name, suffix) = match WITH_SUFFIX.captures(class) {
            Some(found) => {
                let (_, [class, suffix]) = found.extract();
                (class, Some(suffix))
            }
            None => (class, None),
        };
        let mut classes = binary_name.split('$');
        let class = classes.next().unwrap_or_default();
        let is_of_the_class = CLASS_RESULTS.contains(&name) || name == binary_name;
        Self {
            class,
            nested: classes.collect(),
            method: (!is_of_the_class).then(|| without_signature(name)),
            suffix,
        }
    }

    pub fn is_of_the_class(&self) -> bool {
        self.method.is_none()
    }

    pub fn id(&self, module: &str) -> RunnerId {
        let container = container(module, self.class);
        let mut parts = vec![container.as_str()];
        parts.extend(&self.nested);
        parts.extend(self.method.as_deref());
        parts.join("::").into()
    }
}

fn without_signature(name: &str) -> String {
    match WITH_SIGNATURE.captures(name) {
        Some(found) => {
            let row = found.name("row").map_or("", |row| row.as_str());
            format!("{}{row}", &found["method"])
        }
        None => name.to_owned(),
    }
}

/// The id of a top-level class.
pub fn container(module: &str, class: &str) -> String {
    match module {
        "" => class.to_owned(),
        _ => format!("{module}/{class}"),
    }
}

/// The module and the top-level class of an id.
pub fn module_and_class(id: &RunnerId) -> (&str, &str) {
    let container = id.container().split('[').next().unwrap_or_default();
    container.rsplit_once('/').unwrap_or(("", container))
}

/// The nested classes and the method of an id, if each is a plain name that a filter can hold.
pub fn members(id: &RunnerId) -> Option<Vec<&str>> {
    let without_row = id.name()?.split('[').next()?;
    let members: Vec<_> = without_row.split("::").collect();
    let are_plain = members.iter().all(|member| IDENTIFIER.is_match(member));
    are_plain.then_some(members)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tools_spelling_gives_the_same_id() {
        for (class, name, id) in [
            ("a.T", "adds", "m/a.T::adds"),
            ("a.T", "adds()", "m/a.T::adds"),
            ("a.T", "adds{int, int[]}[1]", "m/a.T::adds[1]"),
            ("a.T", "adds(int, int[])[1][2]", "m/a.T::adds[1][2]"),
            ("a.T", "adds[0: f(1)]", "m/a.T::adds[0: f(1)]"),
            ("a.T", "adds(1, 2) [0]", "m/a.T::adds[0]"),
            ("a.T", "adds up (twice)", "m/a.T::adds up (twice)"),
            ("a.T$In$Most", "adds(TestInfo)", "m/a.T::In::Most::adds"),
            ("a.T(jdk8)", "adds", "m/a.T::adds"),
            ("a.T", "initializationError", "m/a.T"),
            ("a.T$In", "a.T$In", "m/a.T::In"),
        ] {
            assert_eq!(ReportedName::new(class, name).id("m").as_str(), id);
        }
    }
}
