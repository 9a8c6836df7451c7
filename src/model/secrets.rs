//! Masks the values of this process's secret variables in what is stored or shown.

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
const SHORTEST_END: usize = 8;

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
            let name = name.to_uppercase();
            let is_telling = |word: &str| NAME_ENDS.iter().any(|end| word.ends_with(end));
            let is_secret = name.split('_').any(is_telling)
                || name.ends_with("_KEY")
                || name.ends_with("_PASS");
            let is_public = PUBLIC_PARTS.iter().any(|part| name.contains(part));
            let whole = Some(value.trim()).filter(|_| is_secret && !is_public);
            let lines = whole.into_iter().flat_map(str::lines).map(str::trim);
            for secret in lines
                .chain(passwords_in_url(&value))
                .filter(|it| is_distinctive(it))
            {
                let quoted = Value::from(secret).to_string();
                let quoted = &quoted[1..quoted.len() - 1];
                let in_ascii = quoted.encode_utf16().map(|unit| match u8::try_from(unit) {
                    Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
                    _ => format!("\\u{unit:04x}"),
                });
                values.extend([secret.to_owned(), quoted.to_owned(), in_ascii.collect()]);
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
            Value::Array(items) => items.iter_mut().for_each(|it| self.mask_json(it)),
            Value::Object(fields) => fields.values_mut().for_each(|it| self.mask_json(it)),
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
                .any(|it| it.as_bytes().starts_with(&masked[*at..]))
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
    let (mut masked, mut done) = (Vec::new(), 0);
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
    let lengths = || (SHORTEST_END..secret.len()).rev();
    let place = |at: usize| {
        let head = lengths().find(|it| bytes[..at].ends_with(&secret[..*it]));
        let tail = lengths().find(|it| bytes[at + 3..].starts_with(&secret[secret.len() - it..]));
        head.or(tail)
            .map(|_| at - head.unwrap_or(0)..at + 3 + tail.unwrap_or(0))
    };
    // A row of progress dots has no such place.
    let is_alone =
        |at: &usize| *at > 0 && bytes[at - 1] != b'.' && bytes.get(at + 3) != Some(&b'.');
    memmem::find_iter(bytes, "...")
        .filter(is_alone)
        .filter_map(place)
        .collect()
}

fn passwords_in_url(value: &str) -> impl Iterator<Item = &str> {
    let rest = value.split_once("://").map_or("", |(_, rest)| rest);
    let in_authority = || {
        Some(
            rest.split('/')
                .next()?
                .rsplit_once('@')?
                .0
                .split_once(':')?
                .1,
        )
    };
    let parameters = rest
        .split(['?', '&', ';'])
        .skip(1)
        .filter_map(|it| it.split_once('='));
    let secret = parameters.filter(|(name, _)| {
        NAME_ENDS
            .iter()
            .any(|end| name.to_uppercase().ends_with(end))
    });
    in_authority()
        .into_iter()
        .chain(secret.map(|(_, value)| value))
}

/// Masking `true`, `postgres`, a number or a path would garble ordinary output.
fn is_distinctive(value: &str) -> bool {
    let has = |kind: fn(&char) -> bool| value.chars().any(|it| kind(&it));
    let is_long = value.len() >= 16 || value.len() >= 8 && has(char::is_ascii_digit);
    let is_a_path =
        value.starts_with('/') && value.contains('.') || std::path::Path::new(value).exists();
    is_long && has(char::is_ascii_alphabetic) && !is_a_path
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
                .map(|it| secrets().mask_stream(&mut held, it))
                .collect();
            assert_eq!(
                [parts.concat(), held].concat(),
                b"s3 [masked][masked] s3cr",
                "{size}"
            );
        }
    }
}
