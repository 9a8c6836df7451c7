//! The calls to Unix. Their callers still assume Unix: pipes, process groups, links and file modes.

mod files;
mod processes;
mod signals;

pub use files::*;
pub use processes::*;
pub use signals::*;
