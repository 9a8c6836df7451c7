//! The tools that read runs of every loop.

pub mod compare;
pub mod project;
pub mod runs;
