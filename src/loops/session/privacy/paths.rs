//! Absolute paths that belong to one machine or one person.

use super::words::is_in;
use super::{Hit, Rule};

/// Not the end of a longer path, a host or a word. The escape is for curly quotes and dashes.
const START: &str =
    r#"(?: ^ | [\s"'`(\[<{=,;:|>] | \xE2\x80[\x90-\x9F] | file:// | ://file | \B-[A-Za-z] )"#;
const ROUTE_WORDS: &str = "get post put patch delete route routes endpoint page url link redirects
    redirected redirect navigated navigate navigates visited href scim";
const PAGES: &str = "dashboard index settings feed overview profile about welcome notifications
    billing account search inbox messages login logout help news me new edit list orders activity";
/// Accounts that are the same on every machine, and names that documentation uses for anyone.
const NOBODY: &str = "username yourname your-name your_name you name public shared default node
    app appuser vscode linuxbrew nonroot";

pub fn rules() -> Vec<Rule> {
    vec![
        // A home folder, perhaps under a mount point.
        Rule::new(
            "machine-path",
            &format!(
                r"{START} (?<mount> / (?: usr | var | export | nfs | net | private | data | opt
                  | mnt
                    | srv | gpfs | lustre | afs | storage | cluster | System | local
                    | volume ) [0-9]*
                  (?: / [\w.-]+ ){{0,2}}? )?
                / (?<top> [Uu]sers | homes? [0-9]? ) / (?<name> [^\s/]+ ) (?<rest> / \S* )?"
            ),
            is_a_home,
        ),
        // Mounted drives, per-user temporary folders, and personal folders under `~`.
        Rule::always(
            "machine-path",
            &format!(
                r"{START} (?: /root/\S | /(?: mnt | cygdrive )/[a-z]/ | /[a-z]/Users/ | /Volumes/\w
                  | /(?: run/ )? media/ [a-z][\w.-]* / [A-Z0-9] | /run/media/\w
                  | (?: /private )? /var/folders/\w | /private/tmp/\w | /run/user/[0-9]
                  | (?: /var )? /tmp/pytest-of-\w | /scratch/\w | /(?: mnt | Volumes )/
                  (?: nas | share | usb | backup ) \w* / \w
                  | /storage/emulated/ | /var/mobile/
                  | /var/(?: spool/ )? mail/\w | /content/drive/ | ~[a-z][\w.-]*/
                  | ~/ (?i: Desktop | Documents | Downloads | Dropbox | OneDrive | Pictures | Music
                    | Videos | Library | projects | code | dev | src | work | workspace | repos
                    | git
                    | clients | personal ) / )"
            ),
        ),
        // A Windows path with a drive letter.
        Rule::new(
            "machine-path",
            r"\b [A-Za-z] : [\\/]+ (?<top> [A-Za-z_][^\\/\s]* ) (?: [\\/]+ (?<name> [^\\/\s]+ ) )?",
            |hit| {
                let top = hit
                    .part("top")
                    .trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
                // One letter after the backslash is an escape, as in a regular expression.
                top.len() > 1
                    && !is_in("program windows programdata path temp foo", top)
                    && !is_stand_in(hit.part("name"))
                    && !hit.whole().contains("://")
            },
        ),
        // A network share.
        Rule::new(
            "machine-path",
            r#"(?: ^ | [\s"'`(=] ) (?: \\{2,4} | smb:// | afp:// ) (?<host> [A-Za-z0-9][\w.$-]+ )
              [\\/]+ \w"#,
            |hit| !is_in("server host", hit.part("host")),
        ),
    ]
}

/// As opposed to a web route that starts with the same word.
fn is_a_home(hit: &Hit) -> bool {
    let name = hit
        .part("name")
        .trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
    let rest = hit.part("rest").trim_end_matches('.');
    // Routes seldom go on to a file, a dot folder or many levels.
    let goes_on_like_a_path = rest.contains('.') || rest.matches('/').count() >= 3;
    let is_called_a_route = hit.follows(3, ROUTE_WORDS) || hit.precedes(1, ROUTE_WORDS);
    let is_a_route = hit.part("top") == "users" && hit.part("mount").is_empty()
        || is_in(PAGES, name.split('.').next().unwrap_or_default())
        || name.bytes().all(|byte| byte.is_ascii_digit())
        || is_called_a_route && !goes_on_like_a_path;
    !is_stand_in(hit.part("name")) && !is_a_route
}

fn is_stand_in(name: &str) -> bool {
    name.starts_with(['<', '$', '{', ':', '%', '*', '[', '.', '…'])
        || name == "USER"
        || is_in(
            NOBODY,
            name.trim_end_matches(|c: char| !c.is_ascii_alphanumeric()),
        )
}
