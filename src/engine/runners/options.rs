//! Builds command lines, and takes out of a project's own the options that testloop sets itself.

pub fn strings<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> Vec<String> {
    words
        .into_iter()
        .map(|word| word.as_ref().to_owned())
        .collect()
}

/// Removes each of `names`, and returns their values. Without `=`, the next word is the value,
/// unless it is an option too.
pub fn take_with_values(argv: &mut Vec<String>, names: &[&str]) -> Vec<String> {
    let mut words = std::mem::take(argv).into_iter().peekable();
    let mut values = Vec::new();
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
    argv.retain(|word| !names.contains(&option_name(word)));
}

/// `--name` of `--name=value`.
pub fn option_name(word: &str) -> &str {
    word.split_once('=').map_or(word, |(name, _)| name)
}

/// Whether these names can be a command's arguments. Linux caps one argument at 128 KiB, and a
/// wrapper may join them all into one.
pub fn fit_on_a_command_line<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> bool {
    let mut bytes = 0;
    words.into_iter().all(|word| {
        bytes += word.as_ref().len() + 1;
        bytes <= 100_000 && !word.as_ref().contains('\0')
    })
}
