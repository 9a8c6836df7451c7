//! Reads CMakePresets.json and CMakeUserPresets.json, as far as is needed to choose a preset and to
//! find its build folder. CMake itself applies the preset.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::base::types::text;
use crate::engine::runners::folder::read_if_text;

const FILES: &[&str] = &["CMakeUserPresets.json", "CMakePresets.json"];
const CONFIGURE: &str = "configurePresets";
const TEST: &str = "testPresets";
/// Names that say that a preset is for everyday work, best first.
const USUAL_NAMES: &[&str] = &["default", "dev", "debug", "test", "tests"];
/// Files may include each other, and presets inherit, in a circle.
const MAX_NESTING: usize = 12;

static MACRO: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"\$(p?env)?\{(\w+)\}"));

pub struct Presets<'a> {
    source: &'a Path,
    files: Vec<(PathBuf, Value)>,
}

pub struct TestPreset {
    pub name: String,
    pub is_built: bool,
}

impl<'a> Presets<'a> {
    pub fn read(source: &'a Path) -> Self {
        let mut presets = Self {
            source,
            files: Vec::new(),
        };
        for file in FILES {
            presets.include(&source.join(file));
        }
        presets
    }

    fn include(&mut self, file: &Path) {
        let Ok(file) = file.canonicalize() else {
            return;
        };
        if self.files.iter().any(|(known, _)| *known == file) {
            return;
        }
        let text = read_if_text(&file).unwrap_or_default();
        let content: Value = serde_json::from_str(&text).unwrap_or_default();
        let included: Vec<_> = names_in(&content["include"])
            .map(|name| file.with_file_name("").join(self.expand(name, "")))
            .collect();
        self.files.push((file, content));
        for file in included {
            self.include(&file);
        }
    }

    /// One whose build folder exists, or else one that is plainly meant for everyday work.
    pub fn usual_test_preset(&self, is_built: impl Fn(&Path) -> bool) -> Option<TestPreset> {
        let configure_preset = |name: &str| self.test_setting(name, "configurePreset");
        let mut usable = self.usable(TEST);
        usable.retain(|name| {
            configure_preset(name).is_some_and(|preset| self.is_enabled(CONFIGURE, &preset))
        });
        let mut built = usable.clone();
        built.retain(|name| {
            let folder = configure_preset(name).and_then(|preset| self.folder_of(&preset));
            folder.is_some_and(|folder| is_built(&folder))
        });
        // Presets that share a folder differ in their filters, and any of them may leave tests out.
        let name = usual_one(if built.is_empty() { &usable } else { &built })?;
        Some(TestPreset {
            name,
            is_built: !built.is_empty(),
        })
    }

    pub fn usual_configure_preset(&self) -> Option<String> {
        usual_one(&self.usable(CONFIGURE))
    }

    pub fn test_setting(&self, preset: &str, key: &str) -> Option<String> {
        Some(self.setting(TEST, preset, key, 0)?.as_str()?.to_owned())
    }

    pub fn folder_of(&self, configure_preset: &str) -> Option<PathBuf> {
        let folder = self.setting(CONFIGURE, configure_preset, "binaryDir", 0)?;
        Some(
            self.source
                .join(self.expand(folder.as_str()?, configure_preset)),
        )
    }

    fn all(&self, kind: &str) -> impl Iterator<Item = &Value> {
        let lists = self
            .files
            .iter()
            .filter_map(move |(_, file)| file[kind].as_array());
        lists.flatten()
    }

    fn usable(&self, kind: &str) -> Vec<&str> {
        let shown = self.all(kind).filter(|preset| preset["hidden"] != true);
        let names = shown.filter_map(|preset| preset["name"].as_str());
        names.filter(|name| self.is_enabled(kind, name)).collect()
    }

    fn is_enabled(&self, kind: &str, name: &str) -> bool {
        let condition = self.setting(kind, name, "condition", 0);
        condition.is_none_or(|condition| self.holds(condition, name))
    }

    /// A preset's own value, or else the first that it inherits.
    fn setting(&self, kind: &str, name: &str, key: &str, depth: usize) -> Option<&Value> {
        let preset = self.all(kind).find(|preset| preset["name"] == name)?;
        preset.get(key).or_else(|| {
            let mut parents = names_in(&preset["inherits"]).filter(|_| depth < MAX_NESTING);
            parents.find_map(|parent| self.setting(kind, parent, key, depth + 1))
        })
    }

    fn holds(&self, condition: &Value, preset: &str) -> bool {
        let text = |key: &str| self.expand(condition[key].as_str().unwrap_or_default(), preset);
        let is_listed =
            || names_in(&condition["list"]).any(|item| self.expand(item, preset) == text("string"));
        let matches =
            || Regex::new(&text("regex")).is_ok_and(|regex| regex.is_match(&text("string")));
        let mut parts = condition["conditions"].as_array().into_iter().flatten();
        match condition["type"].as_str().unwrap_or_default() {
            "const" => condition["value"] == true,
            "equals" => text("lhs") == text("rhs"),
            "notEquals" => text("lhs") != text("rhs"),
            "inList" => is_listed(),
            "notInList" => !is_listed(),
            "matches" => matches(),
            "notMatches" => !matches(),
            "anyOf" => parts.any(|part| self.holds(part, preset)),
            "allOf" => parts.all(|part| self.holds(part, preset)),
            "not" => !self.holds(&condition["condition"], preset),
            _ => *condition != false,
        }
    }

    fn expand(&self, text: &str, preset: &str) -> String {
        let shown = |path: Option<&std::ffi::OsStr>| path.unwrap_or_default().display().to_string();
        let value = |found: &Captures| match &found[2] {
            name if found.get(1).is_some() => std::env::var(name).unwrap_or_default(),
            "sourceDir" => self.source.display().to_string(),
            "sourceParentDir" => shown(self.source.parent().map(Path::as_os_str)),
            "sourceDirName" => shown(self.source.file_name()),
            "presetName" => preset.to_owned(),
            "hostSystemName" if cfg!(target_os = "macos") => "Darwin".to_owned(),
            "hostSystemName" => "Linux".to_owned(),
            _ => found[0].to_owned(),
        };
        MACRO.replace_all(text, value).into_owned()
    }
}

/// The strings of a list, or a single one.
fn names_in(value: &Value) -> impl Iterator<Item = &str> {
    let items = value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(Value::as_str)
}

/// Among several with other names, any choice could be one for another compiler or machine.
fn usual_one(names: &[&str]) -> Option<String> {
    let named = |usual: &&str| names.iter().find(|name| name.eq_ignore_ascii_case(usual));
    let only = names.first().filter(|_| names.len() == 1);
    USUAL_NAMES
        .iter()
        .find_map(named)
        .or(only)
        .map(|name| name.to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_built_preset_comes_before_a_usual_one_and_a_disabled_one_is_never_chosen() {
        let on_windows = json!({"type": "equals", "lhs": "${hostSystemName}", "rhs": "Windows"});
        let file = json!({
            "configurePresets": [
                {"name": "base", "hidden": true, "binaryDir": "out/${presetName}"},
                {"name": "msvc", "inherits": "base", "condition": on_windows},
                {"name": "gcc", "inherits": ["base"]},
                {"name": "asan", "inherits": "gcc"},
            ],
            "testPresets": [
                {"name": "default", "configurePreset": "msvc"},
                {"name": "ci", "configurePreset": "asan"},
                {"name": "dev", "configurePreset": "gcc"},
            ],
        });
        let presets = Presets {
            source: Path::new("/p"),
            files: vec![(PathBuf::new(), file)],
        };
        let chosen = |built: &str| {
            presets
                .usual_test_preset(|folder| folder == Path::new(built))
                .unwrap()
                .name
        };
        assert_eq!(chosen("/p/out/asan"), "ci");
        assert_eq!(chosen("/p/out/msvc"), "dev");
        assert_eq!(presets.usual_configure_preset(), None);
    }
}
