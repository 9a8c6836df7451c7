//! Getting testloop into a client: its skills, its registration, its hooks, and a check-up.

mod clients;
pub mod doctor;
pub mod hook;
pub mod install;
pub mod skills;
