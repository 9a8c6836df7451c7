//! What a file's name says about its role.

const SOURCE_EXTENSIONS: &[&str] = &[
    "bash", "c", "cc", "cfg", "cjs", "cpp", "cs", "csproj", "cts", "dart", "ex", "exs", "fs", "go",
    "gradle", "h", "hpp", "hs", "ini", "java", "js", "jsx", "kt", "kts", "lua", "m", "mjs", "mts",
    "php", "pl", "pm", "proto", "py", "pyi", "pyx", "rb", "rs", "scala", "sh", "svelte", "swift",
    "toml", "ts", "tsx", "vue", "zig",
];
const SOURCE_NAMES: &[&str] = &[
    "CMakeLists.txt",
    "Makefile",
    "go.mod",
    "package.json",
    "pom.xml",
    "tsconfig.json",
];
const TEST_FOLDERS: &[&str] = &["__tests__", "spec", "test", "tests"];

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Code and build configuration: files that people edit and that tests rarely write.
pub fn is_source_file(path: &str) -> bool {
    let name = file_name(path);
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    SOURCE_EXTENSIONS.contains(&extension) || SOURCE_NAMES.contains(&name)
}

/// Tests and their helpers, by the naming conventions of the common runners.
pub fn is_test_file(path: &str) -> bool {
    let name = file_name(path);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    path.split('/').any(|part| TEST_FOLDERS.contains(&part))
        || stem.starts_with("test_")
        || ["_test", ".test", ".spec"]
            .iter()
            .any(|end| stem.ends_with(end))
        || ["conftest", "tests"].contains(&stem)
}

/// A file that nobody edits as a test's input.
pub fn is_scratch_file(path: &str) -> bool {
    [".log", ".pid", ".profraw", ".swp", ".tmp", "~"]
        .iter()
        .any(|end| path.ends_with(end))
}
