//! Rust's snapshot libraries, each of which is told to update by a variable.

use super::LOCK_FILE;
use crate::base::process::Command;
use crate::base::types::text;
use crate::engine::runners::Invocation;
use crate::engine::runners::folder::read_if_text;

/// Each crate, its variable and the value.
const LIBRARIES: &[(&str, &str, &str)] = &[
    ("insta", "INSTA_UPDATE", "always"),
    ("expect-test", "UPDATE_EXPECT", "1"),
    ("snapbox", "SNAPSHOTS", "overwrite"),
    ("trycmd", "TRYCMD", "overwrite"),
    ("trybuild", "TRYBUILD", "overwrite"),
];

pub fn update_if_asked(invocation: &Invocation, command: &mut Command) {
    if invocation.switches.update_snapshots {
        for (_, variable, value) in LIBRARIES {
            command.set_env(variable, value);
        }
    }
}

/// Keeps "no snapshot needed an update" from misleading a project that has another library.
pub fn unknown_library_note(invocation: &Invocation) -> Option<String> {
    if !invocation.switches.update_snapshots {
        return None;
    }
    let mut folders = invocation.suite.folder.ancestors();
    let locked = folders.find_map(|folder| read_if_text(&folder.join(LOCK_FILE)))?;
    let names: Vec<_> = LIBRARIES.iter().map(|(name, ..)| *name).collect();
    let is_known = names
        .iter()
        .any(|name| locked.contains(&format!("name = \"{name}\"")));
    (!is_known).then(|| {
        format!(
            "Cargo.lock has none of {}, and no other Rust snapshots are updated.",
            text::some_of(&names, names.len())
        )
    })
}
