//! Wire formats, and the views that span all loops. The rules live in the layers below.

pub mod catalogue;
pub mod cli;
pub mod hooks;
pub mod html;
pub mod mcp;
pub mod setup;
pub mod status;
