//! What the index and commits hold for each path, and the content behind it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Git, failure};
use crate::base::types::{Problem, ProblemCode, ProjectPath, Result, text};

const SUBMODULE_MODE: &str = "160000";
const LINK_MODE: &str = "120000";
const EXECUTABLE_MODE: &str = "100755";
const NO_MODE: &str = "000000";

/// A file, a link or a submodule, as git records it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    mode: String,
    pub object: String,
}

/// `None` for a path that a commit does not have.
pub type Entries = BTreeMap<ProjectPath, Option<Entry>>;

/// What `git ls-files` says of the tracked paths.
#[derive(Debug, Default)]
pub struct Index {
    /// In order.
    pub paths: Vec<ProjectPath>,
    pub links: Vec<ProjectPath>,
    /// Those with a conflict that is not resolved.
    pub conflicted: BTreeSet<ProjectPath>,
    pub submodules: Vec<(ProjectPath, Entry)>,
    /// Those that git was told not to look at, as by a sparse checkout.
    pub unexamined: Vec<(ProjectPath, Entry)>,
}

impl Entry {
    fn new(mode: &str, object: &str) -> Option<Self> {
        (mode != NO_MODE).then(|| Self {
            mode: mode.to_owned(),
            object: object.to_owned(),
        })
    }

    pub fn is_submodule(&self) -> bool {
        self.mode == SUBMODULE_MODE
    }

    pub fn is_link(&self) -> bool {
        self.mode == LINK_MODE
    }

    pub fn is_executable(&self) -> bool {
        self.mode == EXECUTABLE_MODE
    }
}

impl Git<'_> {
    pub fn index(self) -> Result<Index> {
        let mut index = Index::default();
        let listing = self.text(&["ls-files", "-z", "-v", "--stage"])?;
        for line in listing.split_terminator('\0') {
            // `TAG MODE OBJECT STAGE`, a tab, and the path.
            let Some(tab) = memchr::memchr(b'\t', line.as_bytes()).filter(|tab| *tab > 11) else {
                continue;
            };
            let [tag, mode, object, path] =
                [&line[..1], &line[2..8], &line[9..tab - 2], &line[tab + 1..]];
            let entry = || Some((ProjectPath::from(path), Entry::new(mode, object)?));
            if mode == SUBMODULE_MODE {
                index.submodules.extend(entry());
            } else if tag == "S" || tag.starts_with(char::is_lowercase) {
                index.unexamined.extend(entry());
            }
            if mode == LINK_MODE {
                index.links.push(path.into());
            }
            if tag == "M" {
                index.conflicted.insert(path.into());
            }
            index.paths.push(path.into());
        }
        Ok(index)
    }

    /// HEAD's entry for each tracked path that is staged or edited. An edit inside a submodule does
    /// not count.
    pub fn uncommitted_entries(self) -> Result<Entries> {
        let listing = self.text(&[
            "--no-optional-locks",
            "status",
            "-z",
            "--porcelain=v2",
            "--untracked-files=no",
            "--no-renames",
            "--ignore-submodules=dirty",
            "--",
            ".",
        ])?;
        // Unlike other commands, `status` gives paths from the top level.
        let top = self.top_level().unwrap_or(self.folder);
        let own_folder = self
            .folder
            .strip_prefix(top)
            .unwrap_or(top)
            .to_string_lossy();
        let entries = listing.split_terminator('\0').filter_map(|line| {
            let (path, entry) = parse_status(line)?;
            Some((ProjectPath::from(path).below(&own_folder)?.into(), entry))
        });
        Ok(entries.collect())
    }

    /// The entry of `commit` for each path in which it differs from HEAD.
    pub fn entries_unlike_head(self, commit: &str) -> Result<Entries> {
        let listing = self.text(&[
            "diff-tree",
            "-z",
            "-r",
            "--no-renames",
            "--relative",
            "--ignore-submodules=none",
            commit,
            "HEAD",
        ])?;
        let words: Vec<_> = listing.split_terminator('\0').collect();
        let entries = words.chunks_exact(2).filter_map(|pair| {
            let fields: Vec<_> = pair[0].trim_start_matches(':').split(' ').collect();
            Some((pair[1].into(), Entry::new(fields.first()?, fields.get(2)?)))
        });
        Ok(entries.collect())
    }

    /// The content of some objects, by their ids. Those over `max_bytes` are left out.
    pub fn blobs(self, objects: &[&str], max_bytes: u64) -> Result<HashMap<String, Vec<u8>>> {
        let mut blobs = HashMap::new();
        if objects.is_empty() {
            return Ok(blobs);
        }
        let headers = self.cat_files("--batch-check", objects)?;
        let mut small = Vec::new();
        for (object, header) in objects.iter().zip(text::decode(&headers).lines()) {
            if size_in(header).ok_or_else(|| missing_object(object))? as u64 <= max_bytes {
                small.push(*object);
            }
        }
        let output = self.cat_files("--batch", &small)?;
        let mut rest = &output[..];
        for object in small {
            let (content, after) = first_object(rest).ok_or_else(|| missing_object(object))?;
            blobs.insert(object.to_owned(), content.to_vec());
            rest = after;
        }
        Ok(blobs)
    }

    pub fn is_sparse(self) -> bool {
        let answer = self.line(&["config", "--bool", "core.sparseCheckout"]);
        matches!(answer, Ok(Some(word)) if word == "true")
    }

    /// A three-way merge of texts. Where the two sides conflict, `theirs` wins. `None` for what is
    /// not text.
    pub fn merge_texts(self, ours: &[u8], ancestor: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
        let folder = tempfile::tempdir().ok()?;
        for (name, content) in [("ours", ours), ("ancestor", ancestor), ("theirs", theirs)] {
            std::fs::write(folder.path().join(name), content).ok()?;
        }
        let arguments = ["merge-file", "-p", "--theirs", "ours", "ancestor", "theirs"];
        Git::new(folder.path()).query(&arguments).output().ok()
    }

    fn cat_files(self, mode: &str, objects: &[&str]) -> Result<Vec<u8>> {
        let arguments = ["cat-file", mode];
        let lines: String = objects.iter().flat_map(|object| [object, "\n"]).collect();
        self.query(&arguments)
            .input(lines.as_bytes())
            .and_then(|query| query.output())
            .map_err(|error| failure(&arguments, &error))
    }
}

/// A line of `git status --porcelain=v2`. In a conflict, stage 2 is HEAD's.
fn parse_status(line: &str) -> Option<(&str, Option<Entry>)> {
    let (field_count, mode, object) = match line.get(..2)? {
        "1 " => (9, 3, 6),
        "u " => (11, 4, 8),
        _ => return None,
    };
    let fields: Vec<_> = line.splitn(field_count, ' ').collect();
    let path = fields.get(field_count - 1)?;
    Some((path, Entry::new(fields[mode], fields[object])))
}

/// Of a line `ID TYPE SIZE`.
fn size_in(header: &str) -> Option<usize> {
    header.rsplit(' ').next()?.parse().ok()
}

/// The first content in the output of `cat-file --batch`, and what follows it.
fn first_object(output: &[u8]) -> Option<(&[u8], &[u8])> {
    let start = memchr::memchr(b'\n', output)? + 1;
    let end = start + size_in(text::decode(&output[..start]).trim_end())?;
    Some((output.get(start..end)?, output.get(end + 1..)?))
}

fn missing_object(object: &str) -> Problem {
    Problem::new(
        ProblemCode::GitFailed,
        format!("git does not have the object {object:.10}"),
        "Fetch it if this is a partial clone, and otherwise run `git fsck`.",
    )
}
