//! All that is particular to Unix. A port to another system replaces this module, and nothing else.

mod files;
mod processes;
mod signals;

pub use files::*;
pub use processes::*;
pub use signals::*;
