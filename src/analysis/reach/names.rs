//! Follows an edit of a Python module to the functions whose behaviour it can change.
//!
//! An edited body changes that function alone. Any other edit changes what a name means, and so
//! reaches each part that mentions the name, and in turn the names which those parts bind. Where
//! that trail ends at a statement that may do anything, or at a name that nothing mentions and so
//! only a framework can use, the whole module counts as changed.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::analysis::languages::python::definitions::{Definitions, Part, PartKind, Symbol};
use crate::base::types::ProjectPath;

/// A function's file and qualified name.
pub type Function<'a> = (&'a str, &'a str);

pub struct Spread<'a> {
    modules: &'a BTreeMap<ProjectPath, Definitions>,
    /// The files whose every name the runner may read: those with tests, and each conftest.py.
    collected: &'a BTreeSet<&'a str>,
    pub functions: HashSet<Function<'a>>,
    pub whole_modules: BTreeSet<&'a str>,
    names: HashSet<(&'a str, Symbol)>,
    waiting: Vec<(&'a ProjectPath, Symbol)>,
}

impl<'a> Spread<'a> {
    pub fn new(
        modules: &'a BTreeMap<ProjectPath, Definitions>,
        collected: &'a BTreeSet<&'a str>,
    ) -> Self {
        Self {
            modules,
            collected,
            functions: HashSet::new(),
            whole_modules: BTreeSet::new(),
            names: HashSet::new(),
            waiting: Vec::new(),
        }
    }

    pub fn has_changed_a_name(&self) -> bool {
        !self.names.is_empty()
    }

    /// Returns whether the two versions differ in more than comments and layout.
    pub fn add_edit(
        &mut self,
        path: &'a ProjectPath,
        old: &'a Definitions,
        new: &'a Definitions,
    ) -> bool {
        let hashes = |of: &Definitions| {
            of.parts
                .iter()
                .map(|part| part.hash)
                .collect::<HashSet<_>>()
        };
        let common = &hashes(old) & &hashes(new);
        if statements_among(old, &common) != statements_among(new, &common) {
            self.whole_modules.insert(path);
        }
        let mut differs = self.whole_modules.contains(path.as_str());
        for (own, other) in [(old, new), (new, old)] {
            for part in own.parts.iter().filter(|part| !common.contains(&part.hash)) {
                differs = true;
                self.add_edited_part(path, part, own, other);
            }
        }
        while let Some((path, name)) = self.waiting.pop() {
            self.follow(path, name);
        }
        differs
    }

    fn add_edited_part(
        &mut self,
        path: &'a ProjectPath,
        part: &'a Part,
        own: &Definitions,
        other: &Definitions,
    ) {
        let function = part.function.as_deref();
        let is_in_both = other
            .parts
            .iter()
            .any(|twin| twin.function == part.function);
        let is_collected = self.collected.contains(path.as_str());
        let is_used = |name: &Symbol| {
            own.parts
                .iter()
                .any(|user| user.mentions.bare.contains(name))
        };
        self.functions
            .extend(function.map(|name| (path.as_str(), name)));
        match part.kind {
            PartKind::Body { .. } => {}
            PartKind::Docstring => {
                self.add_name(path, Symbol::of("__doc__"));
                if is_registered(own, function) && !is_collected {
                    self.whole_modules.insert(path);
                }
            }
            // Its file is collected, and a test that is new to the record always runs.
            PartKind::Signature { .. }
                if is_collected && !is_in_both && is_new_test(part, self.modules.get(path)) => {}
            PartKind::Signature {
                is_registered: false,
            } if is_in_both && !is_collected => {}
            // An import that nothing uses is there for its effect, or for others to import.
            PartKind::Import { .. } if !part.binds.iter().any(is_used) => {
                self.whole_modules.insert(path);
            }
            _ => {
                self.add_changed_statement(path, part);
                // The users of a new name are in the new version, which is not among `modules`.
                if !part.binds.iter().any(is_used) {
                    self.require_a_user(path, part);
                }
            }
        }
    }

    /// For a part that runs at import, and now does something else.
    fn add_changed_statement(&mut self, path: &'a ProjectPath, part: &'a Part) {
        let stays_in_its_name = match part.kind {
            PartKind::Import { .. } => true,
            PartKind::Effect
            | PartKind::Signature {
                is_registered: true,
            } => false,
            _ => !self.collected.contains(path.as_str()),
        };
        if !stays_in_its_name {
            self.whole_modules.insert(path);
        }
        for name in &part.binds {
            self.add_name(path, *name);
        }
    }

    fn require_a_user(&mut self, path: &'a ProjectPath, part: &Part) {
        let has_a_user = |name: &Symbol| {
            let mut parts = self.all_parts();
            parts.any(|(file, user)| {
                user.binds != [*name] && uses(file, user, path, *name) || imports(user, path, *name)
            })
        };
        if !part.binds.iter().any(has_a_user) {
            self.whole_modules.insert(path);
        }
    }

    fn add_name(&mut self, path: &'a ProjectPath, name: Symbol) {
        if self.names.insert((path, name)) {
            self.waiting.push((path, name));
        }
    }

    fn follow(&mut self, path: &'a ProjectPath, name: Symbol) {
        for (file, part) in self.all_parts() {
            let function = part
                .function
                .as_deref()
                .map(|function| (file.as_str(), function));
            if file == path && part.binds == [name] {
                // A class's methods depend on its fields and on each other.
                self.functions.extend(function);
            }
            if imports(part, path, name) {
                self.add_name(file, part.binds.first().copied().unwrap_or(name));
            } else if uses(file, part, path, name) {
                self.functions.extend(function);
                match part.kind {
                    PartKind::Body { .. } | PartKind::Docstring => {}
                    PartKind::Signature {
                        is_registered: false,
                    } => {}
                    _ => {
                        self.add_changed_statement(file, part);
                        if file != path || part.binds != [name] {
                            self.require_a_user(file, part);
                        }
                    }
                }
            }
        }
    }

    /// A function that keeps its result runs only for the first test that asks. So where one may have
    /// called a changed function, all that ask it are reached too. Only `entered` ones can have.
    pub fn add_users_of_caches(&mut self, entered: &HashSet<Function>, suspects_all: bool) {
        let bodies = || {
            self.all_parts()
                .filter(|(_, part)| matches!(part.kind, PartKind::Body { .. }))
                .filter_map(|(file, part)| Some(((file.as_str(), part.function.as_deref()?), part)))
        };
        let (mut callers, mut others): (Vec<_>, Vec<_>) = bodies()
            .filter(|(function, _)| entered.contains(function))
            .partition(|(function, part)| {
                let calls_by_name = part.mentions.bare.contains(&Symbol::of("getattr"));
                suspects_all
                    || self.functions.contains(function)
                    || calls_by_name && is_a_cache(part)
            });
        let mut next = 0;
        while let Some(((_, callee), _)) = callers.get(next) {
            let name = name_in_calls(callee);
            callers.extend(others.extract_if(.., |(_, part)| part.mentions.has(name)));
            next += 1;
        }
        let mut users = Vec::new();
        for ((file, cache), part) in callers {
            if let PartKind::Body {
                keeps: Some(stores),
            } = &part.kind
            {
                let stores = stores.iter().filter(|name| **name != Symbol::of("cls"));
                let names: Vec<_> = stores.copied().chain([name_in_calls(cache)]).collect();
                let asks = |user: &Part| names.iter().any(|name| user.mentions.has(*name));
                users.push((file, cache));
                users.extend(
                    bodies()
                        .filter(|(_, user)| asks(user))
                        .map(|(user, _)| user),
                );
            }
        }
        self.functions.extend(users);
    }

    fn all_parts(&self) -> impl Iterator<Item = (&'a ProjectPath, &'a Part)> + use<'a> {
        self.modules
            .iter()
            .flat_map(|(file, definitions)| definitions.parts.iter().map(move |part| (file, part)))
    }
}

/// The word by which a module is imported.
pub fn module_symbol(path: &ProjectPath) -> Symbol {
    match path.stem() {
        "__init__" => Symbol::of(path.folder().name()),
        stem => Symbol::of(stem),
    }
}

/// The statements that both versions have, in the order of one.
fn statements_among(version: &Definitions, common: &HashSet<u64>) -> Vec<u64> {
    let statements = version.parts.iter().filter(|part| part.function.is_none());
    statements
        .map(|part| part.hash)
        .filter(|hash| common.contains(hash))
        .collect()
}

pub fn is_registered(version: &Definitions, function: Option<&str>) -> bool {
    version.parts.iter().any(|part| {
        part.function.as_deref() == function
            && part.kind
                == PartKind::Signature {
                    is_registered: true,
                }
    })
}

fn is_a_cache(body: &Part) -> bool {
    matches!(body.kind, PartKind::Body { keeps: Some(_) })
}

fn is_new_test(signature: &Part, recorded: Option<&Definitions>) -> bool {
    let name = signature
        .function
        .as_deref()
        .and_then(|name| name.rsplit('.').next());
    let mut known = recorded.into_iter().flat_map(|recorded| &recorded.parts);
    name.is_some_and(|name| name.starts_with("test"))
        && !signature.mentions.has(Symbol::of("fixture"))
        && known.all(|part| part.function != signature.function)
}

/// Whether a part of `file` mentions the name that the module `home` binds.
fn uses(file: &ProjectPath, part: &Part, home: &ProjectPath, name: Symbol) -> bool {
    part.mentions.dotted.contains(&name) || file == home && part.mentions.bare.contains(&name)
}

fn imports(part: &Part, home: &ProjectPath, name: Symbol) -> bool {
    let PartKind::Import {
        module,
        name: imported,
    } = part.kind
    else {
        return false;
    };
    let takes_it = imported == Some(name) || part.binds.is_empty();
    // `from . import name` has no word for its module.
    takes_it
        && (module == module_symbol(home) || home.stem() == "__init__" && module == Symbol::of(""))
}

/// A special method is called through its class.
fn name_in_calls(function: &str) -> Symbol {
    let mut names = function.rsplit('.');
    Symbol::of(names.find(|name| !name.ends_with("__")).unwrap_or(function))
}
