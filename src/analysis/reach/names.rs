//! Follows an edit of a Python module to the functions whose behaviour it can change.
//!
//! An edited body changes that function alone. Any other edit changes what a name means, and so
//! reaches each part that mentions the name, and in turn the names which those parts bind. Where
//! that trail ends at a statement that may do anything, or at a value that nothing mentions and so
//! only a framework can use, the whole module counts as changed.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::analysis::languages::python::definitions::{Definitions, Part, PartKind, Symbol};
use crate::base::types::ProjectPath;

/// Through these, code finds a name that it does not mention.
const INTROSPECTION: &[&str] = &[
    "__dict__",
    "dir",
    "getattr",
    "getmembers",
    "globals",
    "hasattr",
    "vars",
];
/// Through these, a new subclass is put to use by being defined.
const CLASS_REGISTRIES: &[&str] = &["__init_subclass__", "__subclasses__", "metaclass"];

pub type Modules = BTreeMap<ProjectPath, Definitions>;
/// A function's file and qualified name.
pub type Function<'a> = (&'a str, &'a str);

pub struct Spread<'a> {
    modules: &'a Modules,
    /// The files whose every name the runner may read: those with tests, and each conftest.py.
    collected: &'a BTreeSet<&'a str>,
    pub functions: HashSet<Function<'a>>,
    /// Those of them whose own statements were edited.
    pub edited_bodies: Vec<Function<'a>>,
    pub whole_modules: BTreeSet<&'a str>,
    names: HashSet<(&'a str, Symbol)>,
    waiting: Vec<(&'a ProjectPath, Symbol)>,
}

/// One of a module's two versions, beside the other.
#[derive(Clone, Copy)]
struct Side<'a> {
    path: &'a ProjectPath,
    own: &'a Definitions,
    other: &'a Definitions,
}

impl<'a> Spread<'a> {
    pub fn new(modules: &'a Modules, collected: &'a BTreeSet<&'a str>) -> Self {
        Self {
            modules,
            collected,
            functions: HashSet::new(),
            edited_bodies: Vec::new(),
            whole_modules: BTreeSet::new(),
            names: HashSet::new(),
            waiting: Vec::new(),
        }
    }

    pub fn has_changed_a_name(&self) -> bool {
        !self.names.is_empty()
    }

    pub fn add_whole_module(&mut self, path: &'a str, reason: &str) {
        if self.whole_modules.insert(path) {
            tracing::debug!("all of {path} counts as changed: {reason}");
        }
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
        let mut differs = statements_among(old, &common) != statements_among(new, &common);
        if differs {
            self.add_whole_module(path, "its statements have another order");
        }
        for (own, other) in [(old, new), (new, old)] {
            for part in own.parts.iter().filter(|part| !common.contains(&part.hash)) {
                differs = true;
                self.add_edited_part(Side { path, own, other }, part);
            }
        }
        self.follow_names();
        differs
    }

    /// For a statement whose text is the same, and which used something that has changed.
    pub fn add_reached_statement(&mut self, path: &'a ProjectPath, part: &'a Part) {
        self.add_statement(path, part);
        self.follow_names();
    }

    fn add_edited_part(&mut self, side: Side<'a>, part: &'a Part) {
        let Side { path, own, other } = side;
        let function = part.function.as_deref();
        let is_in_both = other
            .parts
            .iter()
            .any(|twin| twin.function == part.function);
        let is_collected = self.collected.contains(path.as_str());
        if part.kind != PartKind::Docstring {
            self.functions.extend(function_of(path, part));
        }
        match part.kind {
            PartKind::Body { .. } => self.edited_bodies.extend(function_of(path, part)),
            PartKind::Docstring => {
                self.add_name(path, Symbol::of("__doc__"));
                let has_examples = !part.mentions.bare.is_empty();
                if is_collected && has_examples || !is_collected && is_registered(own, function) {
                    self.add_whole_module(path, "a decorator or a doctest reads a docstring");
                }
            }
            // Its file is collected, and a test that is new to the record always runs.
            PartKind::Signature { .. }
                if is_collected && !is_in_both && is_new_test(part, self.modules.get(path)) => {}
            PartKind::Signature {
                is_registered: false,
            } if is_in_both && !is_collected => {}
            PartKind::Import { module, name } => {
                let mut own_modules = self.modules.keys().map(module_symbol);
                let may_act = is_collected || own_modules.any(|own| own == name.unwrap_or(module));
                if part.binds.is_empty() || may_act && !is_used_in(own, part) {
                    self.add_whole_module(path, "an import is there for its effect");
                }
                self.add_statement(path, part);
            }
            _ => {
                self.add_statement(path, part);
                self.add_unnamed_users(side, part);
            }
        }
    }

    /// For a part that runs at import, and now does something else.
    fn add_statement(&mut self, path: &'a ProjectPath, part: &'a Part) {
        match part.kind {
            PartKind::Import { .. } => {}
            PartKind::Effect
            | PartKind::Signature {
                is_registered: true,
            } => {
                self.add_whole_module(path, "a statement or a decorator may do anything");
            }
            _ if self.collected.contains(path.as_str()) => {
                self.add_whole_module(path, "the runner reads its names")
            }
            PartKind::Binding if !part.is_of_a_class && self.is_for_a_framework(path, part) => {
                self.add_whole_module(path, "nothing names a value that it has");
            }
            _ => {}
        }
        for name in &part.binds {
            self.add_name(path, *name);
        }
    }

    /// As a setting or a table of routes is. A value that is new among functions is only not used yet.
    fn is_for_a_framework(&self, path: &ProjectPath, part: &Part) -> bool {
        let recorded = &self.modules[path];
        let is_new = recorded.parts.iter().all(|known| known.binds != part.binds);
        let has_functions = recorded.parts.iter().any(|known| known.function.is_some());
        let is_an_alias = |name| {
            self.modules
                .values()
                .any(|module| module.annotated.contains(name))
        };
        match &part.binds[..] {
            [name] if *name == Symbol::of("__all__") => {
                self.all_parts().any(|(_, user)| imports(user, path, *name))
            }
            _ if is_new && has_functions => false,
            names => !names.iter().any(is_an_alias) && !self.has_a_user(path, part),
        }
    }

    /// Those that find an edited or new definition without naming it.
    fn add_unnamed_users(&mut self, side: Side<'a>, part: &'a Part) {
        let path = side.path;
        let is_new_or_gone = side.other.parts.iter().all(|twin| twin.binds != part.binds);
        let mentions_any = |user: &Part, words: &[&str]| {
            words.iter().any(|word| user.mentions.has(Symbol::of(word)))
        };
        if part.is_of_a_class {
            let is_a_registry = |(_, user): (_, &Part)| {
                let defines = |hook: &&str| {
                    user.function
                        .as_ref()
                        .is_some_and(|name| name.ends_with(hook))
                };
                mentions_any(user, CLASS_REGISTRIES) || CLASS_REGISTRIES.iter().any(defines)
            };
            let is_used_unnamed = match is_new_or_gone {
                true => self.all_parts().any(is_a_registry),
                false => !self.has_a_user(path, part),
            };
            if is_used_unnamed {
                self.add_whole_module(path, "a class may be used through a registry");
            }
        }
        if is_new_or_gone && is_used_in(side.own, part) {
            return;
        }
        let module = module_symbol(path);
        for (file, user) in self.all_parts() {
            let looks_here = user.mentions.has(module)
                || file == path && user.mentions.has(Symbol::of("globals"));
            if looks_here && mentions_any(user, INTROSPECTION) {
                self.add_user(file, user);
            }
        }
    }

    fn has_a_user(&self, path: &ProjectPath, part: &Part) -> bool {
        part.binds.iter().any(|name| {
            self.all_parts().any(|(file, user)| {
                user.binds != [*name] && self.uses(file, user, path, *name)
                    || imports(user, path, *name)
            })
        })
    }

    fn add_name(&mut self, path: &'a ProjectPath, name: Symbol) {
        if self.names.insert((path, name)) {
            self.waiting.push((path, name));
        }
    }

    fn follow_names(&mut self) {
        while let Some((path, name)) = self.waiting.pop() {
            for (file, part) in self.all_parts() {
                if file == path && part.binds == [name] {
                    // A class's methods depend on its fields and on each other.
                    self.functions.extend(function_of(file, part));
                }
                if imports(part, path, name) {
                    self.add_name(file, part.binds.first().copied().unwrap_or(name));
                } else if self.uses(file, part, path, name) {
                    self.add_user(file, part);
                }
            }
        }
    }

    fn add_user(&mut self, file: &'a ProjectPath, part: &'a Part) {
        let is_collected = self.collected.contains(file.as_str());
        match part.kind {
            PartKind::Docstring if is_collected => {
                self.add_whole_module(file, "a doctest uses a changed name")
            }
            PartKind::Docstring => {}
            PartKind::Body { .. }
            | PartKind::Signature {
                is_registered: false,
            } => {
                self.functions.extend(function_of(file, part));
            }
            _ if part.binds == [Symbol::of("__all__")] => {}
            _ => self.add_statement(file, part),
        }
    }

    /// Whether a part of `file` mentions the name that the module `home` binds.
    fn uses(&self, file: &ProjectPath, part: &Part, home: &ProjectPath, name: Symbol) -> bool {
        if file == home {
            return part.mentions.has(name);
        }
        let user = &self.modules[file];
        // An import inside a function is no part of its own.
        part.mentions.has(name)
            && (part.mentions.dotted.contains(&name) || part.mentions.has(module_symbol(home)))
            && (user.computes_imports || user.imported.contains(&module_symbol(home)))
    }

    fn all_parts(&self) -> impl Iterator<Item = (&'a ProjectPath, &'a Part)> + use<'a> {
        all_parts(self.modules)
    }
}

pub fn all_parts(modules: &Modules) -> impl Iterator<Item = (&ProjectPath, &Part)> {
    modules
        .iter()
        .flat_map(|(file, definitions)| definitions.parts.iter().map(move |part| (file, part)))
}

pub fn function_of<'a>(file: &'a ProjectPath, part: &'a Part) -> Option<Function<'a>> {
    Some((file, part.function.as_deref()?))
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

fn is_used_in(version: &Definitions, part: &Part) -> bool {
    let is_used = |name| {
        version.annotated.contains(name)
            || version
                .parts
                .iter()
                .any(|user| user.mentions.bare.contains(name))
    };
    part.binds.iter().any(is_used)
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
