//! The lines of a task's Dockerfile that need no container engine: WORKDIR, ENV and COPY.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::base::types::{Result, text};
use crate::base::workspace::{FileSet, read_text};
use crate::loops::optimize::pack::{MAX_TASK_BYTES, Task, as_pack_fault};

const FILE: &str = "environment/Dockerfile";

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(
        r"(?x)
          \$ \{ (?<braced> [A-Za-z_][A-Za-z0-9_]* ) (?: :- (?<default> [^}]* ) )? \}
        | \$ (?<bare> [A-Za-z_][A-Za-z0-9_]* )",
    )
});

/// What a trial's root folder must look like, in place of a container image.
#[derive(Debug, Clone, Default)]
pub struct Image {
    /// Absolute, as a trial sees it.
    pub workdir: PathBuf,
    pub env: BTreeMap<String, String>,
    /// Each copied file: its path in a trial, and in the task's environment folder.
    pub copies: Vec<(PathBuf, String)>,
    pub made_executable: Vec<String>,
    /// Kinds of line that were not carried out.
    pub skipped: Vec<&'static str>,
    /// Those lines themselves.
    pub skipped_lines: Vec<String>,
}

impl Image {
    pub fn of(task: &Task) -> Result<Self> {
        let mut image = Self::default();
        let path = task.folder.join(FILE);
        if path.exists() {
            let source =
                read_text(&path, &format!("{}/{FILE}", task.name)).map_err(as_pack_fault)?;
            let context = FileSet::read(&task.folder.join("environment"), MAX_TASK_BYTES)?;
            let files: Vec<_> = context.0.keys().map(String::as_str).collect();
            image = Self::parse(&source, &files)
                .map_err(|cause| task.fault(FILE, &cause, "Correct that line."))?;
        }
        if let Some(workdir) = &task.settings.environment.workdir {
            image.workdir = resolve(Path::new("/"), workdir);
        }
        if let Some(name) = &task.settings.environment.docker_image {
            image.skipped_lines.push(format!("FROM {name}"));
            image.skipped.push("`docker_image`");
        }
        if image.workdir.parent().is_none() {
            image.workdir = "/app".into();
        }
        Ok(image)
    }

    /// `files` are those beside the Dockerfile.
    pub fn parse(source: &str, files: &[&str]) -> Result<Self, String> {
        let mut image = Self::default();
        let mut arguments = BTreeMap::new();
        for line in instructions(source) {
            let skipped_before = image.skipped.len();
            let applied = image.apply(&line, files, &mut arguments);
            applied.map_err(|cause| format!("has `{line}`, {cause}"))?;
            if image.skipped.len() > skipped_before {
                image.skipped_lines.push(line);
            }
        }
        Ok(image)
    }

    /// `arguments` holds the values of the ARG lines so far.
    fn apply(
        &mut self,
        line: &str,
        files: &[&str],
        arguments: &mut BTreeMap<String, String>,
    ) -> Result<(), String> {
        let (keyword, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        match keyword.to_uppercase().as_str() {
            // Only the last stage of a build makes the image.
            "FROM" => {
                *self = Self {
                    skipped: std::mem::take(&mut self.skipped),
                    skipped_lines: std::mem::take(&mut self.skipped_lines),
                    ..Self::default()
                }
            }
            "WORKDIR" => {
                let path = self.words(rest, arguments)?.join(" ");
                self.workdir = resolve(&self.workdir, &path);
            }
            "ENV" => self.env.extend(assignments(self.words(rest, arguments)?)),
            "ARG" => arguments.extend(assignments(self.words(rest, arguments)?)),
            "RUN" => self.skipped.push("RUN"),
            "COPY" | "ADD" if contains_any(rest, &["--from", "<<", "://"]) => {
                self.skipped.push("COPY from elsewhere")
            }
            "ADD" if contains_any(rest, &[".tar", ".tgz"]) => {
                self.skipped.push("ADD of an archive")
            }
            "COPY" | "ADD" => {
                let words = self.words(rest, arguments)?.into_iter();
                let paths: Vec<_> = words.skip_while(|word| word.starts_with("--")).collect();
                let before = self.copies.len();
                self.copy(&paths, files)?;
                if contains_any(rest, &["--chmod=7", "--chmod=07", "--chmod=5", "+x "]) {
                    let copied = self.copies[before..].iter().map(|(_, file)| file.clone());
                    self.made_executable.extend(copied);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// What follows a keyword, in its JSON or its shell form, with variables filled in.
    fn words(
        &self,
        rest: &str,
        arguments: &BTreeMap<String, String>,
    ) -> Result<Vec<String>, String> {
        let words: Vec<String> = serde_json::from_str(rest)
            .ok()
            .or_else(|| shlex::split(rest))
            .ok_or("whose quotes do not match")?;
        Ok(words
            .iter()
            .map(|word| expand(word, |name| self.value_of(name, arguments)))
            .collect())
    }

    fn value_of(&self, name: &str, arguments: &BTreeMap<String, String>) -> Option<String> {
        match self.env.get(name).or(arguments.get(name)) {
            Some(value) => Some(value.clone()),
            // This machine stands in for the base image, which would have set it.
            None if name == "PATH" => std::env::var(name).ok(),
            None => None,
        }
    }

    fn copy(&mut self, words: &[String], files: &[&str]) -> Result<(), String> {
        let (destination, sources) = words
            .split_last()
            .filter(|(_, sources)| !sources.is_empty())
            .ok_or("which needs a source and a destination")?;
        let base = if self.workdir.parent().is_none() && !destination.starts_with('/') {
            Path::new("/app")
        } else {
            &self.workdir
        };
        let target = resolve(base, destination);
        let into_folder = destination.ends_with(['/', '.'])
            || target == base
            || target.is_dir()
            || ["/app", "/tmp"].map(Path::new).contains(&target.as_path());
        for source in sources {
            let pattern = resolve(Path::new("/"), source);
            let glob = globset::GlobBuilder::new(&pattern.to_string_lossy())
                .literal_separator(true)
                .build();
            let glob = glob
                .map_err(|error| format!("whose pattern is not valid: {error}"))?
                .compile_matcher();
            let before = self.copies.len();
            for file in files {
                let path = Path::new("/").join(file);
                // A folder's content is copied, not the folder.
                let placed = match path.ancestors().find(|part| glob.is_match(part)) {
                    Some(folder) if folder != path => {
                        target.join(path.strip_prefix(folder).unwrap_or(&path))
                    }
                    Some(_) if into_folder => target.join(path.file_name().unwrap_or_default()),
                    Some(_) => target.clone(),
                    None => continue,
                };
                self.copies.push((placed, (*file).to_owned()));
            }
            if self.copies.len() == before {
                return Err(format!(
                    "but the environment folder has no file at {source}"
                ));
            }
        }
        Ok(())
    }
}

fn contains_any(text: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| text.contains(part))
}

/// Instructions with their continuation lines joined, and without comments or here-documents.
fn instructions(source: &str) -> Vec<String> {
    let mut joined = vec![String::new()];
    let mut lines = source
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    while let Some(line) = lines.next() {
        let current = joined
            .last_mut()
            .expect("there is always an open instruction");
        current.push_str(line.strip_suffix('\\').unwrap_or(line));
        if let Some((_, marker)) = line.split_once("<<") {
            let marker = marker
                .split_whitespace()
                .next()
                .unwrap_or_default()
                .trim_matches(['-', '"', '\'']);
            if lines.clone().any(|line| line == marker) {
                lines.find(|line| *line == marker);
            }
        }
        if !line.ends_with('\\') {
            joined.push(String::new());
        }
    }
    joined
}

/// `A=1 B=2`, or the older `A one two`.
fn assignments(words: Vec<String>) -> Vec<(String, String)> {
    match words.split_first() {
        Some((name, value)) if !name.contains('=') => vec![(name.clone(), value.join(" "))],
        _ => words
            .iter()
            .filter_map(|word| word.split_once('='))
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .collect(),
    }
}

/// Fills in `$NAME`, `${NAME}` and `${NAME:-default}`.
pub fn expand(text: &str, value_of: impl Fn(&str) -> Option<String>) -> String {
    let filled = VARIABLE.replace_all(text, |found: &Captures| {
        let name = found.name("braced").or(found.name("bare"));
        let default = found.name("default").map_or("", |default| default.as_str());
        name.and_then(|name| value_of(name.as_str()))
            .unwrap_or_else(|| default.to_owned())
    });
    filled.into_owned()
}

/// An absolute path with no dots in it, so that it cannot leave the trial's root.
fn resolve(base: &Path, path: &str) -> PathBuf {
    let mut resolved = PathBuf::from("/");
    for component in base.join(path).components() {
        match component {
            Component::Normal(name) => resolved.push(name),
            Component::ParentDir => drop(resolved.pop()),
            _ => {}
        }
    }
    resolved
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn workdir_env_and_copy_follow_dockers_rules() {
        let source = "FROM x AS build\nENV GONE=1\nFROM y\n# note\nARG V=2\nworkdir /srv\nWORKDIR job\n\
            ENV A=\"one two\" \\\n  B=v$V\nENV C ${A}${NONE:-!}\nRUN cat <<EOF\nCOPY nothing here\nEOF\n\
            COPY --chown=me a.txt renamed\nCOPY [\"data\", \"../../../in\"]\nCOPY *.txt ./\n";
        let mut image = Image::default();
        let mut arguments = BTreeMap::new();
        for line in instructions(source) {
            image
                .apply(&line, &["a.txt", "data/x/b.txt"], &mut arguments)
                .unwrap();
        }
        assert_eq!(image.workdir, Path::new("/srv/job"));
        assert_eq!(
            format!("{:?}", image.env),
            r#"{"A": "one two", "B": "v2", "C": "one two!"}"#
        );
        let placed: Vec<_> = image
            .copies
            .iter()
            .map(|(path, _)| path.to_str().unwrap())
            .collect();
        assert_eq!(
            placed,
            ["/srv/job/renamed", "/in/x/b.txt", "/srv/job/a.txt"]
        );
        assert_eq!(image.skipped, ["RUN"]);
    }
}
