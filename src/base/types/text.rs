//! Small helpers for text that came from outside. Those that cut or escape it mask secrets first,
//! since afterwards they could no longer be found.

use std::borrow::Cow;

use super::Secrets;

/// The start of `text`, in at most `limit` bytes, with an ellipsis where it was cut.
pub fn clip(text: &str, limit: usize) -> String {
    let text = &*Secrets::own().mask(text);
    if text.len() <= limit {
        return text.to_owned();
    }
    let end = text.floor_char_boundary(limit.saturating_sub('…'.len_utf8()));
    format!("{}…", &text[..end])
}

/// Both ends of `text`, in about `limit` bytes, with the size of the gap noted.
pub fn both_ends(text: &str, limit: usize) -> String {
    let text = &*Secrets::own().mask(text);
    if text.len() <= limit {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(limit / 2);
    let tail = text.floor_char_boundary(text.len() - limit / 2);
    format!(
        "{}{}{}",
        &text[..head],
        gap_note(tail - head),
        &text[tail..]
    )
}

pub fn gap_note(bytes: usize) -> String {
    format!("\n[… {bytes} bytes left out …]\n")
}

/// The one way from bytes to text: UTF-8, or UTF-16 when a byte-order mark says so. The mark is
/// dropped, and bytes that are not valid become U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// As [`decode`], for a file that must be right. `None` when a byte is not valid.
pub fn decode_strictly(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _, has_invalid_bytes) = encoding_rs::UTF_8.decode(bytes);
    (!has_invalid_bytes).then_some(text)
}

/// A file's content with Unix line endings, so that two saves of one text compare equal.
pub fn decode_file(bytes: &[u8]) -> String {
    decode(bytes).replace("\r\n", "\n")
}

/// A program's output as text, without colour codes. It is often a piece of a stream, whose first
/// bytes must not be read as a byte-order mark.
pub fn plain(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    if text.contains('\x1b') {
        strip_ansi_escapes::strip_str(text.replace('\t', "    "))
    } else {
        text.into_owned()
    }
}

/// For the patterns in our own source.
pub fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("the pattern is valid")
}

/// `1 case`, `2 cases`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A share from 0 to 1, as `67%`.
pub fn percent(share: Option<f64>) -> String {
    // Rounding must not make an imperfect score look perfect.
    let rounded = |share: f64| {
        (share * 100.0)
            .round()
            .min(if share < 1.0 { 99.0 } else { 100.0 })
    };
    share.map_or("none".to_owned(), |share| format!("{}%", rounded(share)))
}

/// A difference of two shares, as `+12`.
pub fn points(difference: f64) -> String {
    format!("{:+}", (difference * 100.0).round() + 0.0)
}

/// Text on one line of Markdown, table cells included, in which nothing is markup.
pub fn markdown(text: &str) -> String {
    let escape = |c: char| match c {
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '#' | '~' => format!("\\{c}"),
        _ if c.is_control() => " ".to_owned(),
        _ => c.to_string(),
    };
    Secrets::own().mask(text).chars().map(escape).collect()
}

/// A fenced block of Markdown that its content cannot close.
pub fn code_block(language: &str, content: &str) -> String {
    let longest_run = content.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!(
        "{fence}{language}\n{}\n{fence}",
        Secrets::own().mask(content).trim_end()
    )
}

/// The first few items, and how many more there are.
pub fn some_of<S: AsRef<str>>(items: &[S], most: usize) -> String {
    let shown: Vec<_> = items
        .iter()
        .take(most)
        .map(|item| clip(item.as_ref(), 300))
        .collect();
    match items.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// A sentence that offers the candidate most like `wrong`, or nothing when none is close.
pub fn did_you_mean<'a>(wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    candidates
        .into_iter()
        .map(|candidate| {
            (
                strsim::normalized_damerau_levenshtein(wrong, candidate),
                candidate,
            )
        })
        .filter(|(likeness, _)| *likeness >= 0.6)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| format!("Did you mean `{candidate}`? "))
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!(clip("ééééé", 8), "éé…");
        assert_eq!(both_ends("ééééé", 6), "é\n[… 4 bytes left out …]\néé");
    }

    #[test]
    fn only_a_close_name_is_suggested() {
        assert_eq!(
            did_you_mean("suit", ["suite", "tests"]),
            "Did you mean `suite`? "
        );
        assert_eq!(did_you_mean("banana", ["suite", "tests"]), "");
    }
}
