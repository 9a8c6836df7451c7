//! Turns files, folders, ids and a keyword into the classes and methods that a build tool can run.
//!
//! A method is run alone only when its name is a plain identifier, so no filter ever holds a test's
//! own text. Otherwise its class runs, and for a class that no source file declares, everything does.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::names;
use super::sources::{Sources, TestClass};
use crate::base::types::RunnerId;
use crate::base::types::text::pattern;
use crate::engine::runners::Invocation;

/// Its methods build on each other, or a JUnit 4 runner names them in a way of its own.
static RUNS_AS_A_WHOLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"@(Fix|Test)MethodOrder|@Stepwise|dependsOn(Methods|Groups)",
        r"|@RunWith\([\w.]*(Param|Data|Enclosed|Theories)",
    ))
});
/// Some of its ids may hold text that is not in its file.
static HAS_NAMES_FROM_ELSEWHERE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\b(extends|implements)\b|Parameterized|Repeated|TestFactory|[dD]ataProvider|RunWith")
});

/// A class, or one method of it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    /// The binary name, as in `shop.CartTest$WhenEmpty`.
    pub class: String,
    pub method: Option<String>,
    /// A filter for the class alone may miss its `@Nested` classes.
    pub has_nested: bool,
    /// It was asked for by its id or its file, and not through a folder or a keyword.
    pub is_named: bool,
}

pub struct Wanted {
    /// The cases and classes whose results are kept. Empty means all.
    pub ids: Vec<RunnerId>,
    /// What must run for them. `None` is everything.
    pub targets: Option<BTreeSet<Target>>,
}

impl Wanted {
    pub fn of(invocation: &Invocation, sources: &Sources) -> Self {
        let paths = invocation.wanted_paths();
        let mut ids = invocation.wanted_ids().to_vec();
        let mut targets: Option<BTreeSet<_>> =
            ids.iter().map(|id| target_of(id, sources)).collect();
        let is_everything = paths.is_empty() && ids.is_empty();
        let keyword = invocation.wanted_keyword();
        if is_everything && keyword.is_none() {
            return Self { ids, targets: None };
        }
        for class in &sources.classes {
            let file = Path::new(class.file);
            if paths.iter().any(|path| file.starts_with(path)) {
                ids.push(class.id().into());
            } else if !is_everything {
                continue;
            }
            let text = sources.text_of(class.file);
            if let Some(targets) = &mut targets
                && keyword.is_none_or(|keyword| may_match(keyword, class, &text))
            {
                let is_named = paths.iter().any(|path| path == class.file);
                targets.insert(whole_class(class, &text, is_named));
            }
        }
        Self { ids, targets }
    }

    pub fn is_nothing(&self) -> bool {
        self.targets.as_ref().is_some_and(BTreeSet::is_empty)
    }

    /// Whether `fail_fast` is passed on. Where much that is not wanted runs along, a failure there
    /// would end the run with nothing shown.
    pub fn may_stop_early(&self, invocation: &Invocation, is_filtered: bool) -> bool {
        invocation.switches.fail_fast
            && invocation.wanted_keyword().is_none()
            && (is_filtered || self.ids.is_empty())
    }
}

fn whole_class(class: &TestClass, text: &str, is_named: bool) -> Target {
    Target {
        class: class.name.clone(),
        method: None,
        has_nested: text.contains("@Nested"),
        is_named,
    }
}

fn target_of(id: &RunnerId, sources: &Sources) -> Option<Target> {
    let (module, name) = names::module_and_class(id);
    let class = sources.class(module, name)?;
    let text = sources.text_of(class.file);
    let whole = whole_class(class, &text, true);
    let members = names::members(id).unwrap_or_default();
    let Some((method, nested)) = members.split_last() else {
        return Some(whole);
    };
    let is_a_class = pattern(&format!(r"\bclass {method}\b")).is_match(&text);
    if is_a_class || RUNS_AS_A_WHOLE.is_match(&text) {
        return Some(whole);
    }
    Some(Target {
        class: [&[name], nested].concat().join("$"),
        method: Some((*method).to_owned()),
        has_nested: whole.has_nested && nested.is_empty(),
        is_named: true,
    })
}

/// An id that holds the keyword holds each of its words, and has them from the class's own file.
fn may_match(keyword: &str, class: &TestClass, text: &str) -> bool {
    let own_words = format!("{} {text}", class.id()).to_lowercase();
    let keyword = keyword.to_lowercase();
    let mut words = keyword.split(|character: char| !character.is_alphanumeric());
    words.all(|word| own_words.contains(word)) || HAS_NAMES_FROM_ELSEWHERE.is_match(text)
}
