//! Reads CMakeCache.txt, which holds the settings of a build folder.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::base::types::text;
use crate::engine::runners::folder::read_if_text;

pub const FILE: &str = "CMakeCache.txt";

static ENTRY: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"(?m)^([\w.+-]+):([A-Z]+)=(.*?)\r?$"));
/// As in BUILD_TESTING, FMT_TEST, JSON_BuildTests and ENABLE_UNIT_TESTS, and not FOO_SLOW_TESTS.
static TEST_SWITCH: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(r"(?i)^((\w+_)?(build|enable|with)_?|[a-z0-9]+_)(unit_?)?test(s|ing)?$")
});
static NEGATION: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"(?i)(^|_)(no|disable|skip|without|install)_"));
const FALSE_VALUES: &[&str] = &["", "0", "FALSE", "N", "NO", "OFF"];

struct Entry {
    name: String,
    kind: String,
    value: String,
}

/// Empty for a folder that has not been configured.
pub struct Cache(Vec<Entry>);

impl Cache {
    pub fn read(folder: &Path) -> Self {
        Self::parse(&read_if_text(&folder.join(FILE)).unwrap_or_default())
    }

    fn parse(text: &str) -> Self {
        let entries = ENTRY.captures_iter(text).map(|entry| Entry {
            name: entry[1].to_owned(),
            kind: entry[2].to_owned(),
            value: entry[3].to_owned(),
        });
        Self(entries.collect())
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        let entry = self.0.iter().find(|entry| entry.name == name)?;
        Some(entry.value.as_str()).filter(|value| !value.is_empty())
    }

    /// The options that are off, and whose names say that they turn the tests on.
    pub fn test_switches_left_off(&self) -> Vec<&str> {
        let is_off = |entry: &&Entry| {
            entry.kind == "BOOL" && FALSE_VALUES.contains(&entry.value.to_uppercase().as_str())
        };
        let names = self
            .0
            .iter()
            .filter(is_off)
            .map(|entry| entry.name.as_str());
        names
            .filter(|name| TEST_SWITCH.is_match(name) && !NEGATION.is_match(name))
            .collect()
    }

    /// Arguments that give another build folder these settings, with `relocate` applied to each
    /// value. A setting that leads into this folder is left for CMake to work out anew.
    pub fn as_arguments(&self, relocate: impl Fn(&str) -> String) -> Vec<String> {
        let own_folder = self.value("CMAKE_CACHEFILE_DIR");
        let is_in_source = own_folder == self.value("CMAKE_HOME_DIRECTORY");
        let own_folder = own_folder.filter(|_| !is_in_source);
        let settings = self.0.iter().filter(|entry| {
            // A package manager such as Conan writes its toolchain file there.
            let is_derived = entry.name != "CMAKE_TOOLCHAIN_FILE"
                && own_folder.is_some_and(|folder| entry.value.contains(folder));
            !["INTERNAL", "STATIC"].contains(&entry.kind.as_str()) && !is_derived
        });
        let definitions = settings.map(|Entry { name, kind, value }| {
            let stays = own_folder.is_some_and(|folder| value.contains(folder));
            let value = if stays {
                value.clone()
            } else {
                relocate(value)
            };
            format!("-D{name}:{kind}={value}")
        });
        let generator = self
            .value("CMAKE_GENERATOR")
            .map(|name| format!("-G{name}"));
        generator.into_iter().chain(definitions).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_option_for_the_tests_as_a_whole_is_a_test_switch() {
        let cache = Cache::parse(
            "BUILD_TESTING:BOOL=OFF\nFMT_TEST:BOOL=0\nJSON_BuildTests:BOOL=off\nA_BUILD_TESTS:BOOL=ON\n\
             A_SLOW_TESTS:BOOL=OFF\nDISABLE_TESTS:BOOL=OFF\nA_LATEST:BOOL=OFF\nB_TEST:STRING=\n",
        );
        assert_eq!(
            cache.test_switches_left_off(),
            ["BUILD_TESTING", "FMT_TEST", "JSON_BuildTests"]
        );
    }

    #[test]
    fn a_copy_gets_the_settings_and_no_path_of_the_original() {
        let cache = Cache::parse(
            "//Help\nDATA:PATH=/p/data\nOUT:PATH=/p/build/bin\nFAST:BOOL=ON\np_SOURCE_DIR:STATIC=/p\n\
             CMAKE_GENERATOR:INTERNAL=Ninja\nCMAKE_CACHEFILE_DIR:INTERNAL=/p/build\n",
        );
        assert_eq!(
            cache.as_arguments(|value| value.replace("/p", "/copy")),
            ["-GNinja", "-DDATA:PATH=/copy/data", "-DFAST:BOOL=ON"]
        );
    }
}
