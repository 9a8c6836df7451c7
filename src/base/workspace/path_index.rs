//! Matches many paths against many globs. A path meets only the globs of the folders above it.
//!
//! Each glob is filed under its leading literal folders: `src/cli/*.rs` under `src/cli`, with the rest
//! `*.rs`. To match a path, each of its folders is looked up, and the remainder is held against the
//! rests filed there. The cost so depends on the depth of the path, and not on the number of globs.

use std::collections::HashMap;

use globset::GlobMatcher;

use super::config::glob;

#[derive(Default)]
pub struct PathIndex<'a> {
    /// By the literal folders that lead a glob: its owner, and the rest of it. `None` takes all below.
    by_folder: HashMap<&'a str, Vec<(usize, Option<&'a str>)>>,
    /// Globs that end alike share one matcher.
    matchers: HashMap<&'a str, GlobMatcher>,
}

impl<'a> PathIndex<'a> {
    /// Each pattern comes with a number for its owner. One that names a folder matches all below it.
    pub fn new(patterns: impl IntoIterator<Item = (usize, &'a String)>) -> Self {
        let mut index = Self::default();
        for (owner, pattern) in patterns {
            let pattern = pattern.trim_start_matches("./").trim_matches('/');
            let (folder, rest) = match pattern.find(['*', '?', '[', '{', '\\']) {
                None => (if pattern == "." { "" } else { pattern }, "**"),
                Some(at) => pattern[..at].rfind('/').map_or(("", pattern), |slash| {
                    (&pattern[..slash], &pattern[slash + 1..])
                }),
            };
            if rest != "**" && !index.matchers.contains_key(rest) {
                // The configuration has refused any that is not valid.
                index.matchers.extend(
                    glob("", rest)
                        .ok()
                        .map(|glob| (rest, glob.compile_matcher())),
                );
            }
            index
                .by_folder
                .entry(folder)
                .or_default()
                .push((owner, Some(rest).filter(|rest| *rest != "**")));
        }
        index
    }

    pub fn of(patterns: &'a [String]) -> Self {
        Self::new(patterns.iter().enumerate())
    }

    /// An owner comes once for each of its patterns that matches.
    pub fn owners<'s>(&'s self, path: &'s str) -> impl Iterator<Item = usize> + 's {
        let splits = path
            .match_indices('/')
            .map(|(at, _)| (&path[..at], &path[at + 1..]));
        [("", path)]
            .into_iter()
            .chain(splits)
            .chain([(path, "")])
            .flat_map(move |(folder, below)| {
                let fits = move |rest: &str| {
                    !below.is_empty()
                        && self
                            .matchers
                            .get(rest)
                            .is_some_and(|matcher| matcher.is_match(below))
                };
                let globs = self.by_folder.get(folder).into_iter().flatten();
                globs
                    .filter(move |(_, rest)| rest.is_none_or(fits))
                    .map(|(owner, _)| *owner)
            })
    }

    /// Whether one pattern matches any of some files.
    pub fn has_match<'f>(
        pattern: &String,
        mut files: impl Iterator<Item = &'f crate::base::types::ProjectPath>,
    ) -> bool {
        let index = PathIndex::of(std::slice::from_ref(pattern));
        files.any(|file| index.matches(file))
    }

    pub fn matches(&self, path: &str) -> bool {
        self.owners(path).next().is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_as_a_glob_or_as_a_folder() {
        let patterns = [
            "src/**",
            "./src/*.rs",
            "**/*.rs",
            "src",
            "src/a.rs",
            "s*/a.{rs,py}",
            "*.rs",
            "sr",
        ];
        let patterns = patterns.map(String::from);
        let owners = |path| {
            let mut owners: Vec<_> = PathIndex::of(&patterns).owners(path).collect();
            owners.sort_unstable();
            owners
        };
        assert_eq!(owners("src/a.rs"), [0, 1, 2, 3, 4, 5]);
        assert_eq!(owners("src/b/c.rs"), [0, 2, 3]);
        assert_eq!(owners("a.rs"), [2, 6]);
    }
}
