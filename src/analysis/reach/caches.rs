//! A function that keeps its result runs only for the first test that asks. So where one may have
//! called a changed function, all that ask it are reached too.

use std::collections::HashSet;

use super::names::{Function, Modules, all_parts, function_of};
use crate::analysis::languages::python::definitions::{Part, PartKind, Symbol};

/// `entered` are the functions that ran beside a changed one. Only those can have called it.
pub fn users_of_caches<'a>(
    modules: &'a Modules,
    entered: &HashSet<Function>,
    is_changed: impl Fn(&Function) -> bool,
) -> Vec<Function<'a>> {
    let bodies: Vec<_> = all_parts(modules)
        .filter(|(_, part)| matches!(part.kind, PartKind::Body { .. }))
        .filter_map(|(file, part)| Some((function_of(file, part)?, part)))
        .collect();
    let calls_by_name =
        |part: &Part| stores_of(part).is_some() && part.mentions.has(Symbol::of("getattr"));
    let (mut callers, mut others): (Vec<_>, Vec<_>) = bodies
        .iter()
        .copied()
        .filter(|(function, _)| entered.contains(function))
        .partition(|(function, part)| is_changed(function) || calls_by_name(part));
    let mut next = 0;
    while let Some(((_, callee), _)) = callers.get(next) {
        let name = name_in_calls(callee);
        callers.extend(others.extract_if(.., |(_, part)| part.mentions.has(name)));
        next += 1;
    }
    let mut users = Vec::new();
    for (cache, part) in callers {
        let Some(stores) = stores_of(part) else {
            continue;
        };
        tracing::debug!(?cache, "it may keep a result of changed code");
        let stores = stores.iter().filter(|name| **name != Symbol::of("cls"));
        let names: Vec<_> = stores.copied().chain([name_in_calls(cache.1)]).collect();
        let asking = bodies
            .iter()
            .filter(|(_, user)| names.iter().any(|name| user.mentions.has(*name)));
        users.extend(asking.map(|(user, _)| *user).chain([cache]));
    }
    users
}

fn stores_of(body: &Part) -> Option<&[Symbol]> {
    match &body.kind {
        PartKind::Body { keeps } => keeps.as_deref(),
        _ => None,
    }
}

/// A special method is called through its class.
fn name_in_calls(function: &str) -> Symbol {
    let mut names = function.rsplit('.');
    Symbol::of(names.find(|name| !name.ends_with("__")).unwrap_or(function))
}
