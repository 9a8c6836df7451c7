//! What went wrong and what to do about it.

use std::fmt;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ProblemCode;

/// As an `Err`, the refusal of a call. Listed in a run, a reason why it is not green.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    /// A stable, hyphenated name that programs may branch on.
    #[schemars(with = "String")]
    pub code: ProblemCode,
    /// The cause.
    pub message: String,
    pub remedy: String,
}

pub type Result<T, E = Problem> = std::result::Result<T, E>;

impl Problem {
    pub fn new(code: ProblemCode, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            remedy: remedy.into(),
        }
    }

    pub fn bad_argument(name: &str, cause: impl fmt::Display, remedy: impl Into<String>) -> Self {
        Self::new(
            ProblemCode::BadArgument,
            format!("`{name}` {cause}"),
            remedy,
        )
    }

    /// A fault in testloop itself.
    pub fn internal(cause: impl fmt::Display) -> Self {
        Self::new(
            ProblemCode::InternalError,
            format!("testloop failed: {cause}"),
            "Try the call again. If it fails again, report it as a bug in testloop.",
        )
    }

    /// The message's first line, and the line of a program's output that says the most.
    pub fn gist(&self) -> String {
        let (lead, output) = self.message.split_once('\n').unwrap_or((&self.message, ""));
        let error = output
            .lines()
            .find(|line| line.to_lowercase().contains("error"));
        let telling = error.or(output.lines().last()).unwrap_or_default().trim();
        super::text::clip(format!("{lead} {telling}").trim_end(), 300)
    }

    pub fn from_panic(payload: &(dyn std::any::Any + Send)) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        Self::internal(text.unwrap_or("a panic with no message"))
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message = self.message.trim_end();
        if message.contains('\n') {
            write!(f, "{}: {message}\n{}", self.code, self.remedy)
        } else {
            let message = message.trim_end_matches('.');
            write!(f, "{}: {message}. {}", self.code, self.remedy)
        }
    }
}

impl std::error::Error for Problem {}

/// Attaches the action and the path to an I/O error.
pub trait IoContext<T> {
    fn doing(self, action: &str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for std::io::Result<T> {
    fn doing(self, action: &str, path: &Path) -> Result<T> {
        self.map_err(|error| {
            let remedy = match error.kind() {
                std::io::ErrorKind::StorageFull | std::io::ErrorKind::QuotaExceeded => {
                    "Free some disk space, then try again."
                }
                _ => "Check that the path exists and that this user may use it, then try again.",
            };
            let message = format!("could not {action} {}: {error}", path.display());
            Problem::new(ProblemCode::IoError, message, remedy)
        })
    }
}
