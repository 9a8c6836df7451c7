//! Reads the fields of a point's YAML block.
//!
//! The blocks of real runners are often not valid YAML: tape prints JavaScript values, and vitest
//! neither escapes backslashes nor indents a value's further lines. So a block is cut into fields
//! by its indents, and a value that does not parse is taken as it is written.

/// A block, or the value of one of its fields.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    text: &'a str,
    /// It starts on its key's line, as only a scalar does.
    is_inline: bool,
}

impl<'a> Node<'a> {
    pub fn of_block(text: &'a str) -> Self {
        Self {
            text,
            is_inline: false,
        }
    }

    fn after_colon(text: &'a str) -> Self {
        Self {
            text,
            is_inline: !text.trim_start_matches(' ').starts_with('\n'),
        }
    }

    pub fn get(self, key: &str) -> Option<Self> {
        let mut fields = self.fields().into_iter();
        fields.find_map(|(name, value)| (name == key).then_some(value))
    }

    /// The first of these fields that has text.
    pub fn text_of(self, keys: &[&str]) -> Option<String> {
        keys.iter().find_map(|key| self.get(key)?.scalar())
    }

    /// Its keys and their values. A scalar has none.
    pub fn fields(self) -> Vec<(&'a str, Self)> {
        if self.is_inline {
            return Vec::new();
        }
        let mut lines = self.text.lines();
        let first = lines.find(|line| !line.trim().is_empty());
        let field_indent = first.map_or(0, indent_of);
        // Each key, where its line starts, and where its value does.
        let mut starts = Vec::new();
        let mut offset = 0;
        for line in self.text.split_inclusive('\n') {
            if indent_of(line) == field_indent
                && let Some((key, value)) = split_field(line.trim_start())
            {
                starts.push((key, offset, offset + line.len() - value.len()));
            }
            offset += line.len();
        }
        let ends = starts.iter().skip(1).map(|(_, start, _)| *start);
        starts
            .iter()
            .zip(ends.chain([self.text.len()]))
            .map(|(&(key, _, start), end)| (key, Self::after_colon(&self.text[start..end])))
            .collect()
    }

    /// `None` for a mapping, a list or an empty value.
    pub fn scalar(self) -> Option<String> {
        if !self.is_inline {
            return None;
        }
        let written = self.text.trim();
        let value = if written.starts_with(['|', '>']) {
            block_scalar(written)
        } else if written.starts_with(['"', '\'']) {
            // YAML would fold the lines of a quoted value, which vitest means as they are.
            let parsed = (!written.contains('\n')).then(|| serde_saphyr::from_str(written).ok());
            parsed.flatten().unwrap_or_else(|| unquoted(written))
        } else {
            written.to_owned()
        };
        Some(value.trim_end().to_owned()).filter(|value| !value.is_empty())
    }

    /// A scalar, or else the lines of a mapping or a list.
    pub fn shown(self) -> String {
        self.scalar().unwrap_or_else(|| dedented(self.text))
    }
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// The key without its quotes, and all that follows its colon.
fn split_field(line: &str) -> Option<(&str, &str)> {
    if let Some(quote) = line.chars().next().filter(|first| "'\"".contains(*first)) {
        return line[1..].split_once(&format!("{quote}:"));
    }
    let (key, value) = line.split_once(':')?;
    (value.is_empty() || value.starts_with([' ', '\n'])).then_some((key, value))
}

fn block_scalar(written: &str) -> String {
    let (header, lines) = written.split_once('\n').unwrap_or_default();
    if header.starts_with('>') {
        dedented(lines).replace('\n', " ")
    } else {
        dedented(lines)
    }
}

fn unquoted(written: &str) -> String {
    let inside = written
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    inside.map_or(written.to_owned(), |inside| inside.replace("\\\"", "\""))
}

pub fn dedented(text: &str) -> String {
    let lines: Vec<_> = text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    let spaces = |line: &&str| line.len() - line.trim_start_matches(' ').len();
    let indent = lines.iter().map(spaces).min().unwrap_or_default();
    let lines: Vec<_> = lines.iter().map(|line| &line[indent..]).collect();
    lines.join("\n")
}
