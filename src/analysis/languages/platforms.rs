//! Recognises a test that is skipped on some systems, and runs on others.

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use super::nodes::{Literal, Source, Token, last_name};
use crate::base::types::text::pattern;

/// As a part of a name in code, such as `IS_WINDOWS`.
static IN_A_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)windows|win32|darwin|macos|linux|posix|unix|pypy|version_info|OnJre|JreRange")
});
/// As the whole of a text that a system's name is compared with.
static AS_A_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^(aix|android|cygwin|darwin|emscripten|(free|net|open)bsd|ios|linux|mac(os)?|nt|posix|pypy|sunos|wasi|win(32|dows)?)$",
    )
});

/// `header` and `context` say how the test is run, and `nodes` are all of it.
pub(super) fn decide_its_skip(
    source: Source,
    header: &[Node],
    context: &str,
    nodes: &[Node],
) -> bool {
    let skips = |branch: Node| {
        let mut callees = source
            .descendants(branch)
            .into_iter()
            .filter_map(|node| source.callee(node));
        callees.any(|callee| {
            source
                .language
                .vocabulary()
                .skip_calls
                .contains(&last_name(callee))
        })
    };
    let conditions = nodes
        .iter()
        .filter(|node| source.kinds().ifs.contains(&node.kind()) && skips(**node))
        .filter_map(|branch| branch.child_by_field_name("condition"));
    let mut parts = header.iter().copied().chain(conditions);
    IN_A_NAME.is_match(context)
        || parts.any(|part| asks_for_a_platform(source, &source.tokens(part)))
}

/// A text counts only beside a question about the system, so that a plain skip cannot name one as its
/// reason. A constant could decide the answer alone.
fn asks_for_a_platform(source: Source, tokens: &[Token]) -> bool {
    let code: String = tokens.iter().map(Token::word).collect();
    let asks = source
        .language
        .vocabulary()
        .platform_words
        .iter()
        .any(|word| code.contains(word));
    let values: Vec<_> = tokens.iter().filter_map(Token::literal).collect();
    let names_one = IN_A_NAME.is_match(&code)
        || asks
            && values
                .iter()
                .any(|value| AS_A_TEXT.is_match(value.as_str()));
    names_one && !values.iter().any(|value| matches!(value, Literal::Word(_)))
}
