//! Finds the command by which a Django project runs its tests.

use std::sync::LazyLock;

use regex::Regex;

use super::task_files::{TASK_FILES, test_task};
use crate::base::types::text::pattern;
use crate::engine::runners::{Folder, strings};

static TEST_COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)(?:django-admin|-m django|(?<script>[\w./]*manage\.py)) test\b(?<rest>.*)$")
});
static LABEL: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\w[\w./]*$"));
static SETTINGS_OPTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"--settings[= ]([\w.]+)"));
static SETTINGS_VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"DJANGO_SETTINGS_MODULE\s*=\s*([\w.]+)"));

/// What follows `python` in that command. `None` where this is no Django project.
pub fn arguments(folder: &Folder) -> Option<Vec<String>> {
    let of_a_task = TASK_FILES
        .iter()
        .find_map(|file| arguments_in_task_file(&folder.read(file)))
        .filter(|arguments| arguments[0] == "-m" || folder.has(&arguments[0]));
    if folder.read("manage.py").to_lowercase().contains("django") {
        return of_a_task.or(Some(strings(["manage.py", "test"])));
    }
    let script = folder.read("runtests.py");
    if script.contains("django") && !script.contains("pytest") {
        return Some(strings(["runtests.py"]));
    }
    of_a_task
}

fn arguments_in_task_file(text: &str) -> Option<Vec<String>> {
    // Another task may run only some of the tests.
    let task = test_task(text);
    let command = TEST_COMMAND
        .captures(&task)
        .or_else(|| TEST_COMMAND.captures(text))?;
    let settings = SETTINGS_OPTION
        .captures(&command["rest"])
        .or_else(|| SETTINGS_VARIABLE.captures(text))
        .map(|found| format!("--settings={}", &found[1]));
    let mut arguments = match command.name("script") {
        Some(script) => strings([script.as_str(), "test"]),
        None if settings.is_some() => strings(["-m", "django", "test"]),
        None => return None,
    };
    let words = command["rest"].split_whitespace();
    let is_a_label = |word: &&str| LABEL.is_match(word);
    arguments.extend(strings(words.take_while(is_a_label)));
    arguments.extend(settings);
    Some(arguments)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_file_gives_the_program_and_the_settings() {
        for (text, expected) in [
            (
                "commands = coverage run -m django test --settings=tests.settings {posargs}",
                Some("-m django test --settings=tests.settings"),
            ),
            (
                "setenv =\n  DJANGO_SETTINGS_MODULE = demo.settings\ncommands = django-admin test",
                Some("-m django test --settings=demo.settings"),
            ),
            (
                "test:\n\tpython tests/manage.py test\n",
                Some("tests/manage.py test"),
            ),
            ("commands = django-admin test", None),
            (
                "\t./manage.py test app other/tests -v 2",
                Some("./manage.py test app other/tests"),
            ),
            (
                "quick:\n\t./manage.py test cart\ntest:\n\t./manage.py test\n",
                Some("./manage.py test"),
            ),
            ("commands = pytest", None),
        ] {
            let arguments = arguments_in_task_file(text).map(|words| words.join(" "));
            assert_eq!(arguments.as_deref(), expected, "{text}");
        }
    }
}
