//! Masks the values of this process's secret variables in what is stored or shown.
//!
//! A variable counts by its name, and a password in a URL by its place. The values are read from the
//! environment once, and searched for as they are, as JSON escapes them, and as pytest shortens them.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem;
use serde_json::Value;

/// A variable is secret when a word of its name ends so, or its last word is KEY or PASS.
const NAME_ENDS: &[&str] = &[
    "APIKEY",
    "CREDENTIAL",
    "CREDENTIALS",
    "PASSWD",
    "PASSWORD",
    "SECRET",
    "TOKEN",
];
const PUBLIC_PARTS: &[&str] = &["CACHE_KEY", "PUBLIC"];
const MIN_END_BYTES: usize = 8;

static OF_THIS_PROCESS: LazyLock<Secrets> = LazyLock::new(|| {
    Secrets::among(
        std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())),
    )
});

/// The longest first, since one may hold another.
pub struct Secrets(Vec<String>);

impl Secrets {
    pub const MASK: &str = "[masked]";

    pub fn own() -> &'static Self {
        &OF_THIS_PROCESS
    }

    fn among(variables: impl Iterator<Item = (String, String)>) -> Self {
        let mut values = Vec::new();
        for (name, value) in variables {
            let mut candidates = passwords_in_url(&value);
            if is_secret_name(&name) {
                candidates.extend(value.lines().map(str::trim));
            }
            for secret in candidates
                .into_iter()
                .filter(|secret| is_distinctive(secret))
            {
                values.extend(spellings(secret));
            }
        }
        values.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        values.dedup();
        Self(values)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.mask_bytes(text.as_bytes()) {
            Cow::Borrowed(_) => text.into(),
            Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
        }
    }

    pub fn mask_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.mask(text).into_owned(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_json(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.mask_json(field)),
            _ => {}
        }
    }

    pub fn mask_bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        self.0
            .iter()
            .fold(bytes.into(), |bytes: Cow<[u8]>, secret| {
                let whole = memmem::find_iter(&bytes, secret)
                    .map(|at| at..at + secret.len())
                    .collect();
                let bytes = replaced(bytes, whole);
                let parts = around_ellipses(&bytes, secret.as_bytes());
                replaced(bytes, parts)
            })
    }

    /// The next part of a stream. An end that could be a secret's start stays in `held`.
    pub fn mask_stream(&self, held: &mut Vec<u8>, more: &[u8]) -> Vec<u8> {
        held.extend(more);
        let mut masked = self.mask_bytes(held).into_owned();
        let earliest = masked
            .len()
            .saturating_sub(self.0.first().map_or(0, String::len));
        let is_a_start = |at: &usize| {
            self.0
                .iter()
                .any(|secret| secret.as_bytes().starts_with(&masked[*at..]))
        };
        *held = masked.split_off(
            (earliest..masked.len())
                .find(is_a_start)
                .unwrap_or(masked.len()),
        );
        masked
    }
}

fn replaced(bytes: Cow<[u8]>, places: Vec<Range<usize>>) -> Cow<[u8]> {
    if places.is_empty() {
        return bytes;
    }
    let mut masked = Vec::new();
    let mut done = 0;
    for place in places {
        masked.extend(
            [
                &bytes[done..place.start.max(done)],
                Secrets::MASK.as_bytes(),
            ]
            .concat(),
        );
        done = place.end;
    }
    [&masked, &bytes[done..]].concat().into()
}

/// pytest shortens a long value to its two ends, with three dots between them.
fn around_ellipses(bytes: &[u8], secret: &[u8]) -> Vec<Range<usize>> {
    let lengths = (MIN_END_BYTES..secret.len()).rev();
    let mut places = Vec::new();
    for start in memmem::find_iter(bytes, "...") {
        let end = start + "...".len();
        // A row of progress dots is no such place.
        if start == 0 || bytes[start - 1] == b'.' || bytes.get(end) == Some(&b'.') {
            continue;
        }
        let head = lengths
            .clone()
            .find(|length| bytes[..start].ends_with(&secret[..*length]));
        let tail = lengths
            .clone()
            .find(|length| bytes[end..].starts_with(&secret[secret.len() - length..]));
        if head.or(tail).is_some() {
            places.push(start - head.unwrap_or(0)..end + tail.unwrap_or(0));
        }
    }
    places
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_uppercase();
    let is_secret =
        name.split('_').any(has_secret_ending) || name.ends_with("_KEY") || name.ends_with("_PASS");
    is_secret && !PUBLIC_PARTS.iter().any(|part| name.contains(part))
}

fn has_secret_ending(word: &str) -> bool {
    NAME_ENDS.iter().any(|end| word.ends_with(end))
}

/// A value as it is, as JSON escapes it, and as JSON that is limited to ASCII does.
fn spellings(secret: &str) -> [String; 3] {
    let quoted = Value::from(secret).to_string();
    let escaped = &quoted[1..quoted.len() - 1];
    let in_ascii = escaped.encode_utf16().map(|unit| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    });
    [secret.to_owned(), escaped.to_owned(), in_ascii.collect()]
}

/// The password before the host, and the values of parameters with a secret's name.
fn passwords_in_url(value: &str) -> Vec<&str> {
    let Some((_, rest)) = value.split_once("://") else {
        return Vec::new();
    };
    let mut passwords = Vec::new();
    let authority = rest.split('/').next().unwrap_or_default();
    if let Some((user, _)) = authority.rsplit_once('@')
        && let Some((_, password)) = user.split_once(':')
    {
        passwords.push(password);
    }
    for parameter in rest.split(['?', '&', ';']).skip(1) {
        if let Some((name, value)) = parameter.split_once('=')
            && has_secret_ending(&name.to_uppercase())
        {
            passwords.push(value);
        }
    }
    passwords
}

/// Masking `true`, `postgres`, a number or a path would garble ordinary output.
fn is_distinctive(value: &str) -> bool {
    let has_digit = value.contains(|c: char| c.is_ascii_digit());
    let has_letter = value.contains(|c: char| c.is_ascii_alphabetic());
    let is_long = value.len() >= 16 || value.len() >= 8 && has_digit;
    let is_a_path =
        value.starts_with('/') && value.contains('.') || std::path::Path::new(value).exists();
    is_long && has_letter && !is_a_path
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets() -> Secrets {
        let variables = [
            ("NPM_TOKEN", "np\"m-12345"),
            ("DATABASE_URL", "postgres://app:s3cr3t-pw@db/app"),
            ("DB_PASSWORD", "postgres"),
            ("MAX_TOKENS", "123456789"),
            ("TOKENIZER", "bert-base-uncased"),
            ("JDBC", "jdbc:pg://db/x?user=a&password=pässword-1"),
            ("LONG_KEY", "0123456789abcdefghijklmnopqrstuv"),
            ("EDITOR", "editor-2000"),
        ];
        Secrets::among(
            variables
                .into_iter()
                .map(|(name, value)| (name.into(), value.into())),
        )
    }

    #[test]
    fn only_distinctive_values_of_secret_variables_are_masked() {
        assert_eq!(
            secrets()
                .mask("np\"m-12345 \"np\\\"m-12345\" s3cr3t-pw postgres 123456789 editor-2000"),
            "[masked] \"[masked]\" [masked] postgres 123456789 editor-2000"
        );
    }

    #[test]
    fn escaped_and_shortened_forms_are_masked_too() {
        let text = "p\\u00e4ssword-1 '0123456789a...nopqrstuv' ... bert-base-uncased";
        assert_eq!(
            secrets().mask(text),
            "[masked] '[masked]' ... bert-base-uncased"
        );
    }

    #[test]
    fn a_stream_is_masked_wherever_it_is_cut() {
        let stream = b"s3 s3cr3t-pws3cr3t-pw s3cr";
        for size in 1..stream.len() {
            let mut held = Vec::new();
            let parts: Vec<_> = stream
                .chunks(size)
                .map(|chunk| secrets().mask_stream(&mut held, chunk))
                .collect();
            assert_eq!(
                [parts.concat(), held].concat(),
                b"s3 [masked][masked] s3cr",
                "{size}"
            );
        }
    }
}
