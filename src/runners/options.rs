//! Takes options out of a project's own command, where testloop sets them itself.

/// Removes each of `names`, and returns their values. Without `=`, the next word is the value,
/// unless it is an option too.
pub fn take_with_values(argv: &mut Vec<String>, names: &[&str]) -> Vec<String> {
    let (mut words, mut values) = (std::mem::take(argv).into_iter().peekable(), Vec::new());
    while let Some(word) = words.next() {
        match word.split_once('=') {
            Some((name, value)) if names.contains(&name) => values.push(value.to_owned()),
            None if names.contains(&word.as_str()) => {
                values.extend(words.next_if(|next| !next.starts_with('-')));
            }
            _ => argv.push(word),
        }
    }
    values
}

/// Removes options that never take the next word.
pub fn drop_flags(argv: &mut Vec<String>, names: &[&str]) {
    argv.retain(|word| !names.contains(&word.split('=').next().unwrap_or_default()));
}
