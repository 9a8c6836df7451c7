//! Absolute paths that belong to one machine or one person.

use super::{Hit, Rule};

/// Not the end of a longer path, a host or a word.
const START: &str = r#"(?: ^ | [\s"'`(\[<{=,;:|>] | file:// | \s-[A-Za-z] )"#;

pub fn rules() -> Vec<Rule> {
    vec![
        Rule::new(
            "machine-path",
            &format!(
                r"{START} (?: /(?: usr | var | export | nfs | net | private ) )? / (?<top> Users | homes? ) / (?<name> [^\s/]+ ) (?<rest> / \S* )?"
            ),
            is_a_home,
        ),
        Rule::always(
            "machine-path",
            &format!(
                r"{START} (?: /root/\S | /(?: mnt | cygdrive )/[a-z]/ | /[a-z]/Users/ | /Volumes/\w | /(?: run/ )? media/ [a-z][\w.-]* / [A-Z0-9]
                  | (?: /private )? /var/folders/\w | /run/user/[0-9] | /tmp/pytest-of-\w | /scratch/\w | ~[a-z][\w.-]*/
                  | ~/(?: Desktop | Documents | Downloads | Dropbox | Library | Projects | projects | code | dev | src | work )/ )"
            ),
        ),
        Rule::new(
            "machine-path",
            r"\b [A-Za-z] : [\\/]+ (?<top> [A-Za-z_][^\\/\s]* ) (?: [\\/]+ (?<name> [^\\/\s]+ ) )?",
            |hit| {
                !["Program", "Windows", "ProgramData", "path"].contains(&hit.part("top"))
                    && !is_stand_in(hit.part("name"))
                    && !hit.whole().contains("://")
            },
        ),
        Rule::always("machine-path", r#"(?: ^ | [\s"'`(=] ) \\\\ [A-Za-z][\w.$-]+ \\+ \w"#),
    ]
}

/// As opposed to a web route that starts with the same word.
fn is_a_home(hit: &Hit) -> bool {
    let is_route_word = |word: &str| {
        let word = word.trim_matches(|c: char| !c.is_ascii_alphabetic()).to_lowercase();
        [
            "get",
            "post",
            "put",
            "patch",
            "delete",
            "route",
            "routes",
            "endpoint",
            "page",
            "url",
            "redirects",
            "redirected",
            "redirect",
            "navigated",
            "navigate",
            "visited",
        ]
        .contains(&word.as_str())
    };
    let mut neighbours =
        hit.before().split_whitespace().rev().take(2).chain(hit.after().split_whitespace().take(1));
    let name = hit.part("name").trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
    let is_a_page =
        ["dashboard", "index", "settings", "feed", "overview", "profile", "about", "welcome"]
            .contains(&name.split('.').next().unwrap_or_default());
    !is_stand_in(hit.part("name"))
        && !is_a_page
        && !name.bytes().all(|byte| byte.is_ascii_digit())
        && !neighbours.any(is_route_word)
}

fn is_stand_in(name: &str) -> bool {
    name.starts_with(['<', '$', '{', ':', '%', '*', '[', '.', '…'])
        || ["USER", "USERNAME", "NAME", "Public", "Shared"].contains(&name)
}
