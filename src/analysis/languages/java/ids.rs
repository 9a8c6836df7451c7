//! The ids of Maven and Gradle: `MODULE/package.Class::Nested::method[row]`.

use std::sync::LazyLock;

use regex::Regex;

use super::syntax::ABSTRACT;
use crate::analysis::languages::{TestAddress, TestItem};
use crate::base::types::RunnerId;
use crate::base::types::text::pattern;

static USUAL_LAYOUT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(|.*?/)src/[^/]+/java/(|.*/)[^/]+$"));

pub fn declares(file: &str, test: &TestItem, id: &str) -> bool {
    let id = id.split('[').next().unwrap_or_default();
    if test.name.starts_with(ABSTRACT) {
        // It runs under the name of each class that inherits it.
        return id.rsplit("::").next() == Some(test.leaf_name());
    }
    let Some(lead) = id.strip_suffix(&test.name) else {
        return false;
    };
    match lead_of(file) {
        Some(own) => lead == own,
        None => lead.is_empty() || lead.ends_with(['.', '/']),
    }
}

pub fn predicted(address: &TestAddress) -> RunnerId {
    let lead = lead_of(address.file).unwrap_or_default();
    format!("{lead}{}", address.name.trim_start_matches(ABSTRACT)).into()
}

/// The module and the package, as they stand before the class. Only the usual layout tells them.
fn lead_of(file: &str) -> Option<String> {
    let (_, [module, package]) = USUAL_LAYOUT.captures(file)?.extract();
    Some(format!("{module}{}", package.replace('/', ".")))
}
