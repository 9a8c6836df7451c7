//! The loops, each with its own tools and text replies. No loop imports another.

pub mod change;
pub mod gates;
pub mod optimize;
pub mod scenario;
pub mod session;
pub mod tests;
