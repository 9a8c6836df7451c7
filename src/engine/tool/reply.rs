//! What an operation returns: fields, a text, and an exit code for the CLI.

use schemars::JsonSchema;
use serde::Serialize;

use super::Page;
use crate::base::types::Verdict;
use crate::engine::jobs::{JobOrAnswer, JobResult};

/// An operation's result.
pub trait Reply: Serialize + JsonSchema {
    fn write(&self, page: &mut Page);

    fn exit(&self) -> Exit {
        Exit::Success
    }

    /// The id and the verdict of the run that it reports, for a testing session's log.
    fn run(&self) -> Option<(&str, &'static str)> {
        None
    }

    /// The lines by which GitHub Actions shows it as annotations.
    fn workflow_commands(&self) -> &[String] {
        &[]
    }
}

/// Makes an enum of replies a reply.
macro_rules! reply_by_variant {
    ($name:ident: $($variant:ident),+) => {
        impl $crate::engine::tool::Reply for $name {
            fn write(&self, page: &mut $crate::engine::tool::Page) {
                match self {
                    $(Self::$variant(reply) => reply.write(page)),+
                }
            }

            fn exit(&self) -> $crate::engine::tool::Exit {
                match self {
                    $(Self::$variant(reply) => reply.exit()),+
                }
            }

            fn run(&self) -> Option<(&str, &'static str)> {
                match self {
                    $(Self::$variant(reply) => reply.run()),+
                }
            }
        }
    };
}
pub(crate) use reply_by_variant;

impl<T: Reply> Reply for JobOrAnswer<T>
where
    JobResult<T>: Reply,
{
    fn write(&self, page: &mut Page) {
        match self {
            Self::Job(job) => job.write(page),
            Self::Answer(answer) => answer.write(page),
        }
    }

    fn exit(&self) -> Exit {
        match self {
            Self::Job(job) => job.exit(),
            Self::Answer(answer) => answer.exit(),
        }
    }

    fn run(&self) -> Option<(&str, &'static str)> {
        match self {
            Self::Job(job) => job.run(),
            Self::Answer(answer) => answer.run(),
        }
    }
}

/// The CLI's exit codes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    Failed = 1,
    Usage = 2,
    Undecided = 3,
    NeedsReview = 4,
}

impl From<Option<Verdict>> for Exit {
    fn from(verdict: Option<Verdict>) -> Self {
        match verdict {
            Some(Verdict::Green) => Self::Success,
            Some(Verdict::Red) => Self::Failed,
            Some(Verdict::Error) | None => Self::Undecided,
        }
    }
}
