//! The ids of JavaScript's runners: `FILE::suite > title`.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::types::text::pattern;

/// The parts of a title that a runner fills in.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)
          %[a-z\#$]        # a format in `each`
        | \$\{[^}]*\}      # a template's expression
        | \$[\w.\#]+       # a column of a table
        | \\.              # an escape",
    )
});

/// Matches a title as a runner prints it, also with the number of a duplicate or with a subtest.
pub fn title_pattern(written: &str) -> Option<Regex> {
    let parts: Vec<_> = PLACEHOLDER.split(written).map(regex::escape).collect();
    Regex::new(&format!(r"(?s)^{}( #\d+| > .*)?$", parts.join(".*"))).ok()
}
