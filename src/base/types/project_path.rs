//! Paths inside the project.

use std::path::Path;

use super::text_newtype::text_newtype;

text_newtype!(
    /// A file or folder from the project root, with forward slashes. The root itself is empty.
    ///
    /// Paths sort as text, and not part by part as `Path` does, since tree hashes depend on the order.
    ProjectPath
);

/// The last part of a path. It is asked of every file, and a search for a `char` is several times slower.
pub fn name_of(path: &str) -> &str {
    let slash = path.bytes().rposition(|byte| byte == b'/');
    slash.map_or(path, |slash| &path[slash + 1..])
}

impl ProjectPath {
    /// The last part.
    pub fn name(&self) -> &str {
        name_of(&self.0)
    }

    /// The name without its extension.
    pub fn stem(&self) -> &str {
        self.name()
            .rsplit_once('.')
            .map_or(self.name(), |(stem, _)| stem)
    }

    /// What follows the name's last dot. Empty when it has none.
    pub fn extension(&self) -> &str {
        let name = self.name();
        let dot = name.bytes().rposition(|byte| byte == b'.');
        dot.map_or("", |dot| &name[dot + 1..])
    }

    /// The folder that holds it.
    pub fn folder(&self) -> Self {
        self.0
            .rsplit_once('/')
            .map_or("", |(folder, _)| folder)
            .into()
    }

    /// Its folders from the top, and then its name.
    pub fn parts(&self) -> impl DoubleEndedIterator<Item = &str> + Clone {
        self.0.split('/')
    }

    /// Another file in the same folder.
    pub fn sibling(&self, name: &str) -> Self {
        let folder_length = self.0.len() - self.name().len();
        format!("{}{name}", &self.0[..folder_length])
            .as_str()
            .into()
    }

    /// The rest of it, when it is `folder` or lies below that.
    pub fn below(&self, folder: &str) -> Option<&str> {
        let rest = self.0.strip_prefix(folder)?;
        if folder.is_empty() || rest.is_empty() {
            Some(rest)
        } else {
            rest.strip_prefix('/')
        }
    }
}

impl AsRef<Path> for ProjectPath {
    fn as_ref(&self) -> &Path {
        Path::new(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_taken_apart_at_slashes_and_its_last_dot() {
        let path = ProjectPath::from("src/v1.2/cart.test.ts");
        assert_eq!(
            [path.name(), path.stem(), path.extension(), &path.folder()],
            ["cart.test.ts", "cart.test", "ts", "src/v1.2"]
        );
        assert_eq!(ProjectPath::from("v1.2/Makefile").extension(), "");
    }

    #[test]
    fn only_whole_folders_hold_a_path() {
        let path = ProjectPath::from("src/cart.rs");
        assert_eq!(path.below("src"), Some("cart.rs"));
        assert_eq!(path.below(""), Some("src/cart.rs"));
        assert_eq!(path.below("sr"), None);
    }
}
