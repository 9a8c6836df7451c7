//! A function that keeps its result runs only for the first test that asks. So where one may have
//! called a changed function, all that ask it are reached too.

use std::collections::HashSet;

use super::names::{Function, Modules, all_parts, function_of, module_symbol};
use crate::analysis::languages::python::definitions::{Part, PartKind, Symbol};

/// Nearly all code calls these on strings and containers. They are taken for a project's own only
/// where its module is imported.
const METHODS_OF_BUILT_INS: &str =
    "add append clear copy decode encode extend format get index insert items
    join keys lstrip match pop remove replace rstrip split strip update values";
/// With these, a method reaches the special methods of its own class and does not name the class.
const NAMES_OF_OWN_CLASS: &[&str] = &["cls", "type", "__class__"];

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
    let is_an_operator_changed = entered
        .iter()
        .any(|function| is_an_operator(function.1) && is_changed(function));
    let may_call_unseen = |part: &Part| {
        stores_of(part).is_some_and(|stores| {
            let is_decorated = stores.is_empty();
            is_decorated && is_an_operator_changed || part.mentions.has(Symbol::of("getattr"))
        })
    };
    let (mut callers, mut others): (Vec<_>, Vec<_>) = bodies
        .iter()
        .copied()
        .filter(|(function, _)| entered.contains(function))
        .partition(|(function, part)| is_changed(function) || may_call_unseen(part));
    let mut next = 0;
    while let Some(&(callee, _)) = callers.get(next) {
        let callee = Callee::of(callee);
        callers.extend(
            others.extract_if(.., |((file, _), part)| callee.is_named(modules, file, part)),
        );
        next += 1;
    }
    let mut users = Vec::new();
    for (cache, part) in callers {
        let Some(stores) = stores_of(part) else {
            continue;
        };
        tracing::debug!(?cache, "it may keep a result of changed code");
        let callee = Callee::of(cache);
        let stores = stores.iter().filter(|name| **name != Symbol::of("cls"));
        let asking = bodies.iter().filter(|((file, _), user)| {
            callee.is_named(modules, file, user)
                || stores.clone().any(|name| user.mentions.has(*name))
        });
        users.extend(asking.map(|(user, _)| *user).chain([cache]));
    }
    users
}

/// A special method that syntax calls, as `+` calls `__add__`.
fn is_an_operator(function: &str) -> bool {
    function.ends_with("__") && !function.ends_with("init__")
}

fn stores_of(body: &Part) -> Option<&[Symbol]> {
    match &body.kind {
        PartKind::Body { keeps } => keeps.as_deref(),
        _ => None,
    }
}

/// A function as its callers name it.
struct Callee<'a> {
    file: &'a str,
    module: Symbol,
    name: Symbol,
    is_a_method: bool,
    /// Of a special method: its class's name, with the dot.
    special_of: Option<&'a str>,
    has_a_common_name: bool,
}

impl<'a> Callee<'a> {
    fn of((file, function): Function<'a>) -> Self {
        // A special method is called through its class.
        let mut names = function.rsplit('.');
        let name = names.find(|name| !name.ends_with("__")).unwrap_or(function);
        Self {
            file,
            module: module_symbol(&file.into()),
            name: Symbol::of(name),
            is_a_method: names.next().is_some(),
            special_of: function
                .rfind(".__")
                .filter(|_| function.ends_with("__"))
                .map(|dot| &function[..=dot]),
            has_a_common_name: METHODS_OF_BUILT_INS
                .split_whitespace()
                .any(|own| own == name),
        }
    }

    fn is_named(&self, modules: &Modules, file: &str, part: &Part) -> bool {
        let imports = |name| file == self.file || modules[file].imported.contains(name);
        let is_an_attribute = part.mentions.dotted.contains(&self.name)
            && (!self.has_a_common_name || imports(&self.module));
        let is_bare = !self.is_a_method && part.mentions.bare.contains(&self.name);
        let mentions = |name: &&str| part.mentions.has(Symbol::of(name));
        let is_in_its_class = |class| {
            file == self.file
                && part
                    .function
                    .as_ref()
                    .is_some_and(|own| own.starts_with(class))
        };
        let is_through_its_class =
            self.special_of.is_some_and(is_in_its_class) && NAMES_OF_OWN_CLASS.iter().any(mentions);
        is_an_attribute || is_bare || is_through_its_class
    }
}
