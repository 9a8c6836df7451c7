//! unittest and Django: the project's own loader and command decide what runs.

use serde_json::json;

use crate::support::Project;

const PASSING: &str = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n";

#[test]
fn load_tests_adds_doctests_and_leaves_tests_out() {
    let project = Project::new(&[
        (
            "units.py",
            "def feet():\n    '''\n    >>> feet()\n    6\n    '''\n    return 8\n",
        ),
        (
            "test_docs.py",
            "import doctest, units\ndef load_tests(loader, suite, pattern):\n    return doctest.DocTestSuite(units)\n",
        ),
        (
            "test_chosen.py",
            &format!(
                "{PASSING}    def test_b(self): self.fail()\ndef load_tests(*_): return unittest.TestSuite([T('test_a')])\n"
            ),
        ),
    ]);
    let run = project.serve().run_tests();
    run.has("counts/total", 2).has("counts/failed", 1);
    let doctest = run.failure("feet");
    assert_eq!(
        [
            &doctest["location"],
            &doctest["expected"],
            &doctest["actual"]
        ],
        ["units.py:3", "6", "8"]
    );
    assert_eq!(doctest["outcomes"], json!(vec!["fail"; 3]));
}

#[test]
fn a_configured_commands_arguments_are_followed_and_what_they_leave_out_is_named() {
    let project = Project::new(&[
        ("unit/test_a.py", PASSING),
        ("slow/test_b.py", &PASSING.replace("pass", "self.fail()")),
        (
            "testloop.toml",
            "[suites.u]\nrunner = 'unittest'\ncommand = ['python3', '-m', 'unittest', 'discover', '-s', 'unit']",
        ),
    ]);
    let client = project.serve();
    let run = client.run_tests();
    run.has("verdict", "green")
        .says("leaves out slow/test_b.py");
    client
        .call("run_tests", json!({"tests": ["unit", "slow/test_b.py"]}))
        .has("verdict", "error")
        .says("slow/test_b.py (the suite's command does not load it)");
}

const NOTE_TESTS: &str = "\
from django.test import TestCase
from .models import Note
class Saving(TestCase):
    def test_saves(self):
        Note.objects.create(text='a')
        self.assertEqual(Note.objects.count(), 1)
class Counting(TestCase):
    def test_starts_empty(self):
        self.assertEqual(Note.objects.count(), 2)
    def test_later(self): pass
";

fn django_site() -> Project {
    // The environment with pytest has Django too.
    Project::pytest(&[
        (
            "site/manage.py",
            "import os, sys\nfrom django.core.management import execute_from_command_line\n\
             os.environ['DJANGO_SETTINGS_MODULE'] = 'settings'\nif __name__ == '__main__': execute_from_command_line(sys.argv)\n",
        ),
        (
            "site/settings.py",
            "SECRET_KEY = 'x'\nINSTALLED_APPS = ['notes']\n\
             DATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3', 'NAME': ':memory:'}}\n",
        ),
        ("site/notes/__init__.py", ""),
        (
            "site/notes/models.py",
            "from django.db import models\nclass Note(models.Model):\n    text = models.TextField()\n",
        ),
        ("site/notes/tests.py", NOTE_TESTS),
        ("requirements.txt", "django"),
    ])
}

#[test]
#[ignore = "needs Django"]
fn django_runs_through_manage_py_with_its_databases_alone_or_in_parallel() {
    let project = django_site();
    let client = project.serve();
    let parallel =
        "[suites.'django@site']\ncommand = ['python3', 'manage.py', 'test', '--parallel=2']";
    for config in ["", parallel] {
        project.write("testloop.toml", config);
        let run = client.run_tests();
        run.has("counts/total", 3).has("problems", json!([]));
        let failure = run.failure("django@site::notes/tests.py::Counting::test_starts_empty");
        assert_eq!(failure["location"], "site/notes/tests.py:9");
        assert_eq!(failure["outcomes"], json!(vec!["fail"; 3]));
    }
    project.write("testloop.toml", "");
    for selection in [
        json!({"tests": ["test_saves"]}),
        json!({"keyword": "SAVING"}),
    ] {
        let run = client.call("run_tests", selection);
        run.has("verdict", "green").has("counts/total", 1);
    }
    project.edit("site/notes/models.py", "TextField()", "DecimalField()");
    let refused = client.run_tests();
    assert_ne!(refused["verdict"], "green");
    refused.says("decimal_places");
}
