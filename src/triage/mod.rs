//! Pure rules over trials: what flipped, what shares a cause, what changed, and which class it is.

mod changes;
mod classify;
mod groups;
mod red_case;
mod signs;

pub use changes::Changes;
pub use classify::{Class, Classified, Context, classify};
pub use groups::{group_by_cause, signature};
pub use red_case::RedCase;
