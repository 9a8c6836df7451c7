//! What a build's source files say: which file declares a class, and where a stack frame is.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::{EXTENSIONS, gradle, maven, names};
use crate::analysis::file_roles::is_test_file;
use crate::base::types::name_of;
use crate::base::types::text::pattern;
use crate::base::types::{Location, ProjectPath};
use crate::engine::runners::Invocation;
use crate::engine::runners::folder::read_if_text;

/// Code that tests read as data: resources, and the projects that a plug-in's tests build.
static FIXTURE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(^|/)src/([^/]+/resources/|it/.+/src/)"));
static IN_A_SOURCE_SET: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^src/[^/]+/(groovy|java|kotlin|scala)/"));
static PACKAGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\s*package\s+([\w.]+)"));
/// Top-level, since it is not indented.
static CLASS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^(?:[@\w][\w.]*(?:\(.*?\))? +)*(?:class|object) +(\w+)"));
static DECLARES_A_TEST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"@[\w.]*Test\b|extends (TestCase|Specification)\b"));
/// As in `at app//shop.Cart$Line.total(Cart.java:7)`.
static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?m)^\s*at (?:[^\s(]*/)?(?<package>(?:\w+\.)*)[\w$]+\.[^.(\n]+",
        r"\((?<file>[^():\n]+):(?<line>[0-9]+)\)",
    ))
});

/// A top-level class on the test side. Its paths are from the suite's folder.
pub struct TestClass<'a> {
    pub name: String,
    pub file: &'a str,
    pub module: &'a str,
    pub declares_a_test: bool,
}

pub struct Sources<'a> {
    invocation: &'a Invocation<'a>,
    pub classes: Vec<TestClass<'a>>,
    /// Positions in `classes`.
    by_class_name: HashMap<String, Vec<usize>>,
    /// Production code too.
    by_file_name: HashMap<&'a str, Vec<&'a str>>,
}

pub fn is_test_source(file: &ProjectPath) -> bool {
    is_source(file) && is_test_file(file)
}

fn is_source(file: &ProjectPath) -> bool {
    EXTENSIONS.contains(&file.extension()) && !FIXTURE.is_match(file)
}

impl TestClass<'_> {
    pub fn id(&self) -> String {
        names::container(self.module, &self.name)
    }

    pub fn simple_name(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or_default()
    }
}

impl<'a> Sources<'a> {
    pub fn read(invocation: &'a Invocation<'a>) -> Self {
        let mut sources = Self {
            invocation,
            classes: Vec::new(),
            by_class_name: HashMap::new(),
            by_file_name: HashMap::new(),
        };
        for file in invocation.files() {
            let path = ProjectPath::from(file);
            if !is_source(&path) {
                continue;
            }
            let namesakes = sources.by_file_name.entry(name_of(file));
            namesakes.or_default().push(file);
            if is_test_file(&path) {
                sources.add_classes_of(file, path.stem());
            }
        }
        sources
    }

    fn add_classes_of(&mut self, file: &'a str, stem: &str) {
        let module = module_of(&self.invocation.suite.folder, file);
        let mut outputs = ["target", "build"].iter();
        if outputs.any(|output| Path::new(file).starts_with(Path::new(module).join(output))) {
            return;
        }
        let text = self.text_of(file);
        let package = PACKAGE.captures(&text);
        let package = package.map_or(String::new(), |found| format!("{}.", &found[1]));
        let declared = CLASS.captures_iter(&text).map(|found| found.extract::<1>());
        let mut simple_names: Vec<_> = declared.map(|(_, [name])| name).collect();
        if !simple_names.contains(&stem) && (simple_names.is_empty() || file.ends_with(".java")) {
            simple_names.push(stem);
        }
        for simple_name in simple_names {
            let name = format!("{package}{simple_name}");
            let positions = self.by_class_name.entry(name.clone()).or_default();
            positions.push(self.classes.len());
            self.classes.push(TestClass {
                name,
                file,
                module,
                declares_a_test: DECLARES_A_TEST.is_match(&text),
            });
        }
    }

    /// Empty when it cannot be read.
    pub fn text_of(&self, file: &str) -> String {
        read_if_text(&self.invocation.suite.folder.join(file)).unwrap_or_default()
    }

    /// The class of that name in `module`, or else in another, whose tests a module may borrow.
    pub fn class(&self, module: &str, name: &str) -> Option<&TestClass<'a>> {
        let positions = self.by_class_name.get(name)?;
        let namesakes = positions.iter().map(|position| &self.classes[*position]);
        namesakes.min_by_key(|class| class.module != module)
    }

    /// The first frame of a trace that is in the project. A frame has only its file's name, so the
    /// package and then the module choose among namesakes.
    pub fn innermost_frame(&self, trace: &str, module: &str) -> Option<Location> {
        FRAME.captures_iter(trace).find_map(|frame| {
            let package = frame["package"].trim_end_matches('.');
            let namesakes = self.by_file_name.get(&frame["file"])?.iter();
            let file = namesakes
                .filter(|file| self.is_in_package(file, package))
                .min_by_key(|file| module_of(&self.invocation.suite.folder, file) != module)?;
            let file = self.invocation.suite.folder.join(file);
            Some(Location {
                file: self.invocation.workspace.relative(&file)?,
                line: frame["line"].parse().ok()?,
            })
        })
    }

    fn is_in_package(&self, file: &str, package: &str) -> bool {
        let text = self.text_of(file);
        let declared = PACKAGE.captures(&text).and_then(|found| found.get(1));
        declared.map_or("", |name| name.as_str()) == package
    }
}

/// The nearest folder that has a build file or source sets. A Gradle module may have only those.
fn module_of<'f>(top: &Path, file: &'f str) -> &'f str {
    let mut splits = file.rmatch_indices('/').map(|(slash, _)| slash);
    let end = splits.find(|&slash| {
        let folder = top.join(&file[..slash]);
        IN_A_SOURCE_SET.is_match(&file[slash + 1..])
            || folder.join(maven::MANIFEST).is_file()
            || gradle::has_manifest(&folder)
    });
    &file[..end.unwrap_or(0)]
}
