//! Finds the cases that a short name stands for.
//!
//! A name is looked for in each id, where it must start and end at a boundary between parts. The id up
//! to the name's end is then a full name: the case itself, or a parent of it. The name is accepted
//! when that gives one full name, or when one of them leaves out nothing but the suite.

use crate::base::types::{CaseId, Problem, ProblemCode, Result, is_short_for, is_within, text};
use std::collections::{BTreeMap, BTreeSet};

/// The ids that `name` stands for. It may leave out leading parts while it stays unique, and may
/// name a file, class, module or parametrised test, which stands for its members.
pub fn match_name<'a>(name: &str, known: &'a [CaseId]) -> Result<Vec<&'a CaseId>> {
    let mut by_full_name: BTreeMap<&str, Vec<&CaseId>> = BTreeMap::new();
    for id in known {
        let ends = id.match_indices(name).map(|(at, _)| &id[..at + name.len()]);
        let mut full_names = ends.filter(|full| {
            (*full == name || is_short_for(full, name))
                && (*full == id.as_str() || is_within(id, full))
        });
        // A file that does not load has no members to show, and stands for them.
        let runner_id = id.runner_id();
        let is_its_file =
            runner_id.name().is_none() && (is_within(name, id) || is_within(name, &runner_id));
        if let Some(full_name) = full_names.next().or(is_its_file.then_some(id.as_str())) {
            by_full_name.entry(full_name).or_default().push(id);
        }
    }
    let is_complete = |full: &str| full == name || CaseId::from(full).runner_id() == name;
    if by_full_name.keys().any(|full| is_complete(full)) {
        by_full_name.retain(|full, _| is_complete(full));
    }
    let full_names: Vec<_> = by_full_name.keys().copied().collect();
    match full_names[..] {
        [only] => Ok(by_full_name.remove(only).unwrap_or_default()),
        [] => in_a_covering_suite(name, known).ok_or_else(|| unknown_case(name, known)),
        _ => Err(Problem::new(
            ProblemCode::AmbiguousCase,
            format!("`{name}` could be {}", text::some_of(&full_names, 5)),
            "Give the full id.",
        )),
    }
}

/// For an id that starts with the alias of a package.
fn in_a_covering_suite<'a>(name: &str, known: &'a [CaseId]) -> Option<Vec<&'a CaseId>> {
    let id = CaseId::from(name);
    let suites: BTreeSet<_> = known.iter().map(CaseId::suite).collect();
    if suites.contains(id.suite()) {
        return None;
    }
    let mut spellings = suites
        .iter()
        .filter_map(|suite| id.in_covering_suite(suite));
    spellings.find_map(|spelling| match_name(&spelling, known).ok())
}

fn unknown_case(name: &str, known: &[CaseId]) -> Problem {
    let name = text::clip(name, 300);
    // Compared in the same form as the name: with as many leading parts left out.
    let parts = name.matches("::").count();
    let shortened = known.iter().map(|id| {
        id.rmatch_indices("::")
            .nth(parts)
            .map_or(&id[..], |(at, _)| &id[at + 2..])
    });
    let suggestion = text::did_you_mean(&name, shortened.collect::<BTreeSet<_>>());
    let example = known
        .first()
        .map(|id| format!(", such as `{}`", text::clip(id, 200)))
        .unwrap_or_default();
    let or_matches = if name.contains('*') {
        " or matches"
    } else {
        ""
    };
    Problem::new(
        ProblemCode::UnknownCase,
        format!("no case, file or folder is named{or_matches} `{name}`"),
        format!(
            "{suggestion}Give an id as replies print it{example}, or a path from the project root."
        ),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_be_shortened_while_it_is_unique() {
        let known = [
            "s::a.py::K::same",
            "s::a.py::rows[1]",
            "s::a.py::rows[x::y]",
            "s::b.py::same",
            "s::broken.py",
            "s@web::cart/c.py::own",
        ]
        .map(CaseId::from);
        let found = |name| match match_name(name, &known) {
            Ok(ids) => ids
                .iter()
                .map(|id| id.as_str())
                .collect::<Vec<_>>()
                .join(" "),
            Err(problem) => problem.code.to_string(),
        };
        assert_eq!(found("s::b.py::same"), "s::b.py::same");
        assert_eq!(found("K::same"), "s::a.py::K::same");
        assert_eq!(found("a.py::K"), "s::a.py::K::same");
        assert_eq!(found("rows"), "s::a.py::rows[1] s::a.py::rows[x::y]");
        assert_eq!(found("rows[x::y]"), "s::a.py::rows[x::y]");
        assert_eq!(found("broken.py::new"), "s::broken.py");
        assert_eq!(found("t@web/cart::c.py"), "s@web::cart/c.py::own");
        assert_eq!(found("t@webcart::c.py"), "unknown-case");
        assert_eq!(found("same"), "ambiguous-case");
        assert_eq!(found("row"), "unknown-case");
        assert_eq!(found("rows[2]"), "unknown-case");
    }
}
