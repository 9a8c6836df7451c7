//! Pure rules over trials: what flipped, what shares a cause, what changed, and which class it is.

mod bisect;
mod changes;
mod classify;
mod external_causes;
mod failure_patterns;
mod fingerprint;
mod groups;
mod red_case;
mod reported;

pub use bisect::{Search, find_polluter};
pub use changes::Changes;
pub use classify::{Class, Classified, Context, Probed, Project, classify};
pub use fingerprint::{Drift, EnvironmentFingerprint};
pub use groups::{group_by_cause, signature};
pub use red_case::RedCase;
pub use reported::{ReportedFlip, platform_of};
