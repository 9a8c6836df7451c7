//! The tools that run tests and explain their failures. The runs themselves are made by
//! `engine::testing`, which the other loops use too.

mod case_view;
mod failure_text;
pub mod tools;

pub use case_view::CaseView;
pub use tools::Classification;
