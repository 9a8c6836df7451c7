//! Which failures are the same failure.
//!
//! Within a run, failures are grouped by cause, so that a reply shows each cause once. Across runs,
//! a failure is known by its signature. Both ignore the parts of a message that vary.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::external_causes::was_raised;
use crate::analysis::file_roles::is_test_file;
use crate::base::types::text::pattern;
use crate::base::types::{Failure, FailureKind, Secrets, digest};

/// Parts of a message that differ between two occurrences of one failure: addresses, temporary
/// paths and numbers. Stored signatures depend on it.
static VOLATILE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"0x[0-9a-fA-F]+|/(?:tmp|var/folders)/[^ \n'\x22]*|[0-9]+"));

/// Indexes into `failures`, a list for each cause, the largest first.
pub fn group_by_cause(failures: &[Failure]) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    let mut group_of = HashMap::new();
    for (index, failure) in failures.iter().enumerate() {
        let group = *group_of.entry(cause(failure)).or_insert(groups.len());
        if group == groups.len() {
            groups.push(Vec::new());
        }
        groups[group].push(index);
    }
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    groups
}

/// One line of the product's code is one cause, whatever values reached it, and so is one
/// assertion. An error raised in many tests' own lines is one cause when it says the same.
fn cause(failure: &Failure) -> (Option<&str>, String) {
    let place = failure
        .location
        .as_ref()
        .filter(|location| !was_raised(failure) || !is_test_file(&location.file));
    let key = place.map_or_else(|| steady_message(failure), ToString::to_string);
    (failure.exception.as_deref(), key)
}

/// What must be equal for a failure to be the one seen in another run. Lines move, so the source
/// text stands for the place. Quarantine files hold this, so it never changes.
pub fn signature(failure: &Failure) -> String {
    let file = failure.location.as_ref().map(|location| &location.file);
    let message = match (failure.kind, &failure.source_line) {
        (FailureKind::Assertion, Some(_)) => String::new(),
        _ => steady_message(failure),
    };
    let parts = serde_json::json!([
        failure.kind,
        failure.exception,
        file,
        failure.source_line,
        message
    ]);
    digest([&*Secrets::own().mask(&parts.to_string())])
}

pub(super) fn steady_message(failure: &Failure) -> String {
    VOLATILE
        .replace_all(failure.message.lines().next().unwrap_or_default(), "#")
        .into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::types::Location;

    fn failure(kind: FailureKind, message: &str, file: &str, line: u32) -> Failure {
        let file = file.into();
        Failure {
            location: Some(Location { file, line }),
            ..Failure::new(kind, message)
        }
    }

    #[test]
    fn failures_group_by_product_line_by_assertion_or_by_message() {
        let failures = [
            failure(FailureKind::Assertion, "1 != 2", "tests/a.py", 1),
            failure(FailureKind::Assertion, "1 != 2", "tests/a.py", 2),
            failure(FailureKind::Exception, "key 'a'", "shop.py", 9),
            failure(FailureKind::Exception, "key 'b'", "shop.py", 9),
            failure(FailureKind::Exception, "no `f` on <0x1a>", "tests/a.py", 3),
            failure(FailureKind::Exception, "no `f` on <0x2b>", "tests/a.py", 4),
            failure(FailureKind::Exception, "no `g` on <0x2b>", "tests/a.py", 4),
        ];
        assert_eq!(
            group_by_cause(&failures),
            [vec![2, 3], vec![4, 5], vec![0], vec![1], vec![6]]
        );
    }

    #[test]
    fn a_temporary_path_of_macos_is_no_part_of_a_signature() {
        let at = |folder| {
            signature(&Failure::new(
                FailureKind::Exception,
                format!("no /private/var/folders/zz/T/{folder}/a"),
            ))
        };
        assert_eq!(at("tmpab"), at("tmpcd"));
    }
}
