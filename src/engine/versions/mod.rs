//! Versions of the project: the working tree, commits, and trees that the store has kept.
//!
//! Git holds the history, so nothing here copies it. A [`Tree`] in memory is only its differences from
//! the [`WorkingTree`], and a [`StoredTree`] only its differences from a commit. The cost of either
//! follows the size of a change, and not that of the project.

mod file_blob;
mod repository;
mod stored_tree;
mod tree;
mod unlisted_files;
pub mod upstream;
mod working_tree;

pub use file_blob::FileBlob;
pub use stored_tree::StoredTree;
pub use tree::Tree;
pub use working_tree::WorkingTree;
