//! Chooses the folder in which the project is built.
//!
//! A build folder that the project already has is used in place, since it holds the user's settings
//! and a warm build. Otherwise the build goes under testloop's state, so that it leaves nothing in
//! the project. A folder that was configured for other sources is never used: that is the case of a
//! checkout, which builds in a folder of its own with the settings of the original's.

use std::path::{Path, PathBuf};

use super::cache::{self, Cache};
use super::presets::Presets;
use super::project;
use crate::base::types::{IoContext, Result, digest};
use crate::engine::runners::Invocation;
use crate::engine::runners::options::take_with_values;

/// CMake writes one to each folder of a build that has testing enabled.
pub const TEST_FILE: &str = "CTestTestfile.cmake";
/// As deep as `out/build/PRESET`.
const MAX_DEPTH: usize = 3;
const DEFAULT_CONFIGURATION: &str = "Debug";

pub struct BuildFolder {
    /// Absolute.
    pub path: PathBuf,
    /// Whether testloop made it, and so may change its settings.
    pub is_own: bool,
    /// Further arguments of the configure step.
    pub settings: Vec<String>,
    /// Where testloop keeps its notes about the folder.
    pub record: PathBuf,
    /// The CTest command that led to this folder.
    pub command: Vec<String>,
    asked_configuration: Option<String>,
}

impl BuildFolder {
    pub fn choose(invocation: &Invocation) -> Result<Self> {
        let source = &invocation.suite.folder;
        let original = original_source(invocation);
        let command = match invocation.suite.config.command {
            Some(_) => invocation.suite.command.clone(),
            None => project::command(&original),
        };
        let mut argv = command.clone();
        let mut option = |names: &[&str]| take_with_values(&mut argv, names).pop();
        let presets = Presets::read(&original);
        let test_preset = option(&["--preset"]);
        let named_folder = option(&["--test-dir"]).map(|folder| original.join(folder));
        let configure_preset = match &test_preset {
            Some(name) => presets.test_setting(name, "configurePreset"),
            None if named_folder.is_none() => presets.usual_configure_preset(),
            None => None,
        };
        let usual_folder = named_folder.or_else(|| presets.folder_of(configure_preset.as_deref()?));
        let built = usual_folder.filter(|folder| is_build_of(folder, &original));

        let mut settings = Vec::new();
        if let (Some(built), Some(checkout)) = (&built, invocation.checkout) {
            let from = checkout.project.root().to_string_lossy();
            let to = checkout.root().to_string_lossy();
            settings = Cache::read(built).as_arguments(|value| value.replace(&*from, &to));
        }
        settings.extend(configure_preset.map(|name| format!("--preset={name}")));

        let state = invocation.workspace.state_dir().join("cmake");
        std::fs::create_dir_all(&state).doing("create", &state)?;
        // Other settings get another folder, since a cache would keep the old ones.
        let variables = invocation.suite.config.env.iter();
        let key = [source.to_string_lossy().into_owned(), settings.join(" ")]
            .into_iter()
            .chain(variables.map(|(name, value)| format!("{name}={value}")));
        let in_place = built.filter(|_| invocation.checkout.is_none());
        let is_own = in_place.is_none();
        let path = match in_place {
            Some(folder) => folder.canonicalize().doing("find", &folder)?,
            None => state.join(&digest(key)[..12]),
        };
        let preset_configuration =
            || presets.test_setting(test_preset.as_deref()?, "configuration");
        Ok(Self {
            record: state.join(digest([path.as_os_str().as_encoded_bytes()]) + ".tree"),
            asked_configuration: option(&["-C", "--build-config"]).or_else(preset_configuration),
            path,
            is_own,
            command,
            settings,
        })
    }

    /// A generator that builds several configurations must be told one.
    pub fn configuration(&self) -> Option<String> {
        self.asked_configuration.clone().or_else(|| {
            let cache = Cache::read(&self.path);
            cache
                .value("CMAKE_GENERATOR")
                .filter(|name| is_multi_config(name))?;
            let mut offered = cache.value("CMAKE_CONFIGURATION_TYPES")?.split(';');
            let usual = offered.clone().find(|name| *name == DEFAULT_CONFIGURATION);
            usual.or(offered.next()).map(str::to_owned)
        })
    }

    /// The text of the scripts that define the tests, and that CTest reads.
    pub fn test_scripts(&self) -> String {
        let walker = ignore::WalkBuilder::new(&self.path)
            .standard_filters(false)
            .filter_entry(|entry| entry.file_name() != "CMakeFiles")
            .build();
        walker
            .flatten()
            .filter(|entry| entry.file_name() == TEST_FILE)
            .filter_map(|entry| std::fs::read(entry.path()).ok())
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
            .collect()
    }
}

fn is_multi_config(generator: &str) -> bool {
    generator == "Xcode" || generator.ends_with("Multi-Config")
}

/// The suite's folder in the real project.
fn original_source(invocation: &Invocation) -> PathBuf {
    let source = &invocation.suite.folder;
    match (invocation.checkout, invocation.workspace.relative(source)) {
        (Some(checkout), Some(place)) => checkout.project.root().join(place).components().collect(),
        _ => source.clone(),
    }
}

/// Whether `folder` was configured for `source`, and has not been moved since. A build among the
/// sources does not count, since its output could not be told from edits.
pub fn is_build_of(folder: &Path, source: &Path) -> bool {
    let cache = Cache::read(folder);
    let real = |name| Path::new(cache.value(name)?).canonicalize().ok();
    let Ok(folder) = folder.canonicalize() else {
        return false;
    };
    !source.starts_with(&folder)
        && real("CMAKE_HOME_DIRECTORY").is_some_and(|home| home == source)
        && real("CMAKE_CACHEFILE_DIR") == Some(folder)
}

/// Of the project's build folders that have tests, `build` or else the last one configured. From `source`.
pub fn latest_under(source: &Path) -> Option<PathBuf> {
    let walker = ignore::WalkBuilder::new(source)
        .standard_filters(false)
        .hidden(true)
        .max_depth(Some(MAX_DEPTH))
        .filter_entry(|entry| entry.path().is_dir() && entry.file_name() != "node_modules")
        .build();
    let folders = walker.flatten().map(ignore::DirEntry::into_path);
    let latest = folders
        .filter(|folder| folder.join(TEST_FILE).is_file() && is_build_of(folder, source))
        .max_by_key(|folder| {
            let cache = folder.join(cache::FILE).metadata();
            let time = cache.and_then(|cache| cache.modified()).ok();
            (*folder == source.join("build"), time)
        })?;
    Some(latest.strip_prefix(source).ok()?.to_owned())
}
