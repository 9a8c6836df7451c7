//! Tells a secret from the placeholders, names and code that stand where one could.

use super::words::{is_in, mentions, words};
use super::{has_digit, has_letter, reserved};

/// Parts of values that stand for a secret, or say something about one.
const STAND_INS: &str = "changeme change_me change-me changeit dummy example fake hidden masked
    missing placeholder redacted removed replace required sample unset withheld filtered xxxx your
    *** ... …";
/// Types, keywords, and the defaults that every tutorial uses.
const NOT_VALUES: &str = "any bearer bool boolean bytes empty false nil none null optional pass
    passwd password secret str string test text token true undefined postgres guest todo tbd
    abc123 foobar value varchar await !vault !secret !ref";
/// Words of which the names of variables and resources are made.
const NAME_WORDS: &str = "pass password passwd pwd pw secret secrets token key credentials creds
    hash hashed input value config env name ident auth tls cert test mock";

/// Not a placeholder, a type, a path or an expression.
pub fn is_a_value(value: &str) -> bool {
    let lower = value.to_lowercase();
    let is_code = value.contains("::")
        || value
            .split_once(['(', '[', '<'])
            .is_some_and(|(name, _)| is_an_identifier(name.trim_start_matches('!')))
        || value.contains('.')
            && value
                .split('.')
                .all(|name| is_an_identifier(name) && !has_digit(name));
    // A key in base64 may start with a slash, and may hold a short stand-in by chance.
    let is_a_key = value.len() >= 20
        && value
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
        && is_mixed_case_random(value);
    is_a_key
        || value.len() >= 4
            && !value.starts_with(|c| "$<{%*[(:=/-&~.\\".contains(c))
            && !is_in(NOT_VALUES, value)
            && !STAND_INS
                .split_whitespace()
                .any(|stand_in| lower.contains(stand_in))
            && !is_code
            && !reserved::is_a_wrong_password(value)
}

/// A name in code, or a chain of them.
fn is_an_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_.?!".contains(c))
        && !is_random(name)
}

/// Such as `new_password`, `userInput` or `db-credentials-v2`.
pub fn is_a_name(value: &str) -> bool {
    let is_plain = value
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "_-/".contains(c));
    let lower = value.to_lowercase();
    let ends_like_one = [
        "password", "secret", "token", "hash", "input", "field", "value", "str",
    ]
    .iter()
    .any(|end| lower.ends_with(end));
    let has_a_number = value.bytes().filter(u8::is_ascii_digit).count() >= 3;
    is_plain && !has_a_number && !is_random(value) && (mentions(value, NAME_WORDS) || ends_like_one)
}

/// As people make up passwords: letters with digits or symbols. Not an algorithm or a file.
pub fn looks_chosen(value: &str) -> bool {
    let technical = "argon2 base64 base32 pbkdf2 sha1 sha2 sha5 sha- aes- aes2 hs256 rs256 ed25519
        utf oauth2 auth0 x509 pkcs fido2 1password -char -bit -digit -byte .py .rs .ts .js .go
        .txt .md .yml .yaml ://";
    let lower = value.to_lowercase();
    let is_a_numbered_part = is_in(
        "field input step test line case form page v",
        value.trim_end_matches(|c: char| c.is_ascii_digit()),
    );
    value.len() >= 6
        && has_letter(value)
        && (has_digit(value) || value.contains(['!', '@', '#', '$', '%', '^']))
        && !technical
            .split_whitespace()
            .any(|word| lower.contains(word))
        && !is_a_numbered_part
        && !reserved::is_a_wrong_password(value)
        && !is_a_name(value)
}

/// Chosen, and unlike any word or identifier, so that it needs little context.
pub fn looks_strong(value: &str) -> bool {
    let has_both_cases = value.contains(|c: char| c.is_ascii_uppercase())
        && value.contains(|c: char| c.is_ascii_lowercase());
    let ends_in_digits = value.ends_with(|c: char| c.is_ascii_digit()) && words(value).count() == 1;
    looks_chosen(value) && (has_both_cases || ends_in_digits || value.contains(['!', '#', '$']))
}

/// As machines make up keys: a long run in which the kind of character keeps changing.
pub fn is_random(value: &str) -> bool {
    let is_long_and_mixed = value
        .split(['-', '_', '/', '.'])
        .any(|run| run.len() >= 20 && has_digit(run));
    is_long_and_mixed || words(value).any(changes_often)
}

fn changes_often(run: &str) -> bool {
    let has_many_capitals = run.bytes().filter(u8::is_ascii_uppercase).count() * 4 > run.len();
    run.len() >= 10 && changes(run) >= 3 && (has_digit(run) || has_many_capitals)
}

/// Random in both cases, unlike a hash in hexadecimal or a long name in camel case.
pub fn is_mixed_case_random(value: &str) -> bool {
    let upper = value.bytes().filter(u8::is_ascii_uppercase).count();
    let lower = value.bytes().filter(u8::is_ascii_lowercase).count();
    // Each case is over a fifth of it, and the kind changes at over two fifths of its characters.
    upper * 5 > value.len()
        && lower * 5 > value.len()
        && changes(value) * 5 > value.len() * 2
        && (has_digit(value) || changes(value) * 2 > value.len())
}

/// How often neighbours differ in kind: digit, capital, or anything else.
fn changes(text: &str) -> usize {
    text.as_bytes()
        .windows(2)
        .filter(|pair| kind(pair[0]) != kind(pair[1]))
        .count()
}

fn kind(byte: u8) -> (bool, bool) {
    (byte.is_ascii_digit(), byte.is_ascii_uppercase())
}
