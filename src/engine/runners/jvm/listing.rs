//! Lists a build's tests from its source files, since neither tool can without running them.

use super::sources::{Sources, TestClass};
use crate::analysis::languages::Outline;
use crate::base::types::{RunnerId, is_within};
use crate::engine::runners::{Invocation, Listing};

/// A class that is wanted as a whole, or whose language is not parsed, stands for its tests.
pub fn list(invocation: &Invocation, wanted: &[RunnerId]) -> Listing {
    let sources = Sources::read(invocation);
    let mut ids = Vec::new();
    for class in &sources.classes {
        let container = class.id();
        let text = sources.text_of(class.file);
        let mut names = declared_tests(class, &text);
        if names.is_empty() || wanted.iter().any(|name| names_class(name, &container)) {
            ids.push(container.into());
            continue;
        }
        // Rows and inherited tests are not known until they run, so a wanted one is taken on trust.
        let inherits = text.contains(" extends ") || text.contains(" implements ");
        for id in wanted {
            let own_name = id
                .name()
                .filter(|_| names_class(id.container(), &container));
            let name = own_name.unwrap_or(id);
            let is_a_row = names.iter().any(|test| is_within(name, test));
            let is_known = names
                .iter()
                .any(|test| test == name || is_within(test, name));
            if !is_known && (is_a_row || inherits && own_name.is_some()) {
                names.push(name.to_owned());
            }
        }
        ids.extend(names.iter().map(|name| RunnerId::new(&container, name)));
    }
    Listing { ids, problem: None }
}

/// Whether `name` is the id of a class, perhaps without its module or its package.
fn names_class(name: &str, container: &str) -> bool {
    let lead = container.strip_suffix(name);
    lead.is_some_and(|lead| lead.is_empty() || lead.ends_with(['.', '/']))
}

/// Each as what follows the class in an id.
fn declared_tests(class: &TestClass, text: &str) -> Vec<String> {
    let outline = Outline::of(class.file, text, true).unwrap_or_default();
    let lead = format!("{}::", class.simple_name());
    let names = outline
        .tests()
        .filter_map(|test| test.name.strip_prefix(&lead));
    names.map(str::to_owned).collect()
}
