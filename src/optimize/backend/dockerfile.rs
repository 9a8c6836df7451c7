//! The lines of a task's Dockerfile that need no container engine: WORKDIR, ENV and COPY.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::model::Result;
use crate::optimize::pack::{LARGEST_TASK, Task, as_pack_fault};
use crate::workspace::{FileSet, read_text};

const FILE: &str = "environment/Dockerfile";

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$(?:\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}|([A-Za-z_][A-Za-z0-9_]*))")
        .expect("the pattern is valid")
});

#[derive(Debug, Default)]
pub struct Image {
    /// Absolute, as a trial sees it.
    pub workdir: PathBuf,
    pub env: BTreeMap<String, String>,
    /// Each copied file: its path in a trial, and in the task's environment folder.
    pub copies: Vec<(PathBuf, String)>,
    pub made_executable: Vec<String>,
    /// Kinds of line that were not carried out.
    pub skipped: Vec<&'static str>,
}

impl Image {
    pub fn of(task: &Task) -> Result<Self> {
        let mut image = Self::default();
        let path = task.folder.join(FILE);
        if path.exists() {
            let source =
                read_text(&path, &format!("{}/{FILE}", task.name)).map_err(as_pack_fault)?;
            let context = FileSet::read(&task.folder.join("environment"), LARGEST_TASK)?;
            let files: Vec<_> = context.0.keys().map(String::as_str).collect();
            image = Self::parse(&source, &files)
                .map_err(|cause| task.fault(FILE, &cause, "Correct that line."))?;
        }
        if let Some(workdir) = &task.settings.environment.workdir {
            image.workdir = resolve(Path::new("/"), workdir);
        }
        image.skipped.extend(
            task.settings
                .environment
                .docker_image
                .as_ref()
                .map(|_| "`docker_image`"),
        );
        if image.workdir.parent().is_none() {
            image.workdir = "/app".into();
        }
        Ok(image)
    }

    /// `files` are those beside the Dockerfile.
    pub fn parse(source: &str, files: &[&str]) -> Result<Self, String> {
        let (mut image, mut arguments) = (Self::default(), BTreeMap::new());
        for line in instructions(source) {
            let applied = image.apply(&line, files, &mut arguments);
            applied.map_err(|cause| format!("has `{line}`, {cause}"))?;
        }
        Ok(image)
    }

    fn apply(
        &mut self,
        line: &str,
        files: &[&str],
        arguments: &mut BTreeMap<String, String>,
    ) -> Result<(), String> {
        let (keyword, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let known = |name: &str| {
            let set = self.env.get(name).or(arguments.get(name)).cloned();
            set.or_else(|| std::env::var(name).ok().filter(|_| name == "PATH"))
        };
        let words = || -> Result<Vec<String>, String> {
            let words = serde_json::from_str(rest)
                .ok()
                .or_else(|| shlex::split(rest))
                .ok_or("whose quotes do not match")?;
            Ok(words
                .iter()
                .map(|word: &String| expand(word, known))
                .collect())
        };
        match keyword.to_uppercase().as_str() {
            "FROM" => {
                *self = Self {
                    skipped: std::mem::take(&mut self.skipped),
                    ..Self::default()
                }
            }
            "WORKDIR" => self.workdir = resolve(&self.workdir, &words()?.join(" ")),
            "ENV" => self.env.extend(assignments(words()?)),
            "ARG" => arguments.extend(assignments(words()?)),
            "RUN" => self.skipped.push("RUN"),
            "COPY" | "ADD"
                if ["--from", "<<", "://"]
                    .iter()
                    .any(|sign| rest.contains(sign)) =>
            {
                self.skipped.push("COPY from elsewhere")
            }
            "ADD" if rest.contains(".tar") || rest.contains(".tgz") => {
                self.skipped.push("ADD of an archive")
            }
            "COPY" | "ADD" => {
                let words: Vec<_> = words()?
                    .into_iter()
                    .skip_while(|word| word.starts_with("--"))
                    .collect();
                let before = self.copies.len();
                self.copy(&words, files)?;
                let is_executable = ["--chmod=7", "--chmod=07", "--chmod=5", "+x "]
                    .iter()
                    .any(|mode| rest.contains(mode));
                self.made_executable.extend(
                    self.copies[before..]
                        .iter()
                        .filter(|_| is_executable)
                        .map(|(_, file)| file.clone()),
                );
            }
            _ => {}
        }
        Ok(())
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
    let fill = |found: &Captures| {
        let name = found
            .get(1)
            .or(found.get(3))
            .map_or("", |name| name.as_str());
        value_of(name)
            .or_else(|| Some(found.get(2)?.as_str().to_owned()))
            .unwrap_or_default()
    };
    VARIABLE.replace_all(text, fill).into_owned()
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
