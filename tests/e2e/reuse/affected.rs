use serde_json::json;

use super::{MARK, Marked};
use crate::support::Project;

const SHOP: &str = r#"import functools, json, pathlib
RATE = 20
LIMIT = 100
CEILING = LIMIT * 2

def total(prices):
    """Adds up."""
    return sum(prices)

def tax(amount):
    return amount * RATE // 100

def ceiling():
    return CEILING

def cities():
    return json.loads(pathlib.Path("cities.json").read_text())

def parse(text):
    return int(text)

@functools.lru_cache
def settings():
    return parse("3")

def connect():
    return "db"

class Cart:
    def size(self):
        return 0
"#;
const TEST_SHOP: &str = r#"import shop
from marks import mark
def test_total(): mark("total"); assert shop.total([1, 2]) == 3
def test_tax(): mark("tax"); assert shop.tax(0) == 0
def test_ceiling(): mark("ceiling"); assert shop.ceiling()
def test_cities(): mark("cities"); assert shop.cities()
def test_cart(): mark("cart"); assert shop.Cart().size() == 0
def test_cached_1(): mark("cached1"); assert shop.settings() == 3
def test_cached_2(): mark("cached2"); assert shop.settings() == 3
"#;
const TEST_DB: &str = r#"import pytest, shop
from marks import mark
@pytest.fixture(scope="module")
def db(): return shop.connect()
def test_first(db): mark("db1"); assert db
def test_second(db): mark("db2"); assert db
def test_without(): mark("nodb"); assert shop
"#;
const TEST_WORDS: &str = r#"import words
from marks import mark
mark("collected")
def test_words(): mark("words"); assert words.TABLE
"#;
const ALL: &str = "cached1 cached2 cart ceiling cities collected db1 db2 nodb tax total words";

fn shop(options: &str) -> Project {
    let settings = format!("[pytest]\nfilterwarnings = error\naddopts = {options}\n");
    Project::pytest(&[
        (".gitignore", ".coverage*\n"),
        ("pytest.ini", &settings),
        ("marks.py", MARK),
        ("shop.py", SHOP),
        (
            "words.py",
            "def build():\n    return ['a']\nTABLE = build()\n",
        ),
        ("cities.json", "[1]"),
        ("unread.csv", "1"),
        ("README.md", "one"),
        ("test_shop.py", TEST_SHOP),
        ("test_db.py", TEST_DB),
        ("test_words.py", TEST_WORDS),
    ])
}

#[test]
#[ignore = "needs pytest"]
fn an_edit_reaches_the_tests_that_use_what_it_changed() {
    let shop = Marked::recorded(shop("").with_new_python());
    let reply = shop.edit_reaches("shop.py", "sum(prices)", "sum(prices, 0)", "total");
    reply
        .has("scope", "partial")
        .has("counts/reused", 10)
        .has("counts/total", 11)
        .says("1 passed, 10 reused");
    shop.edit_reaches("shop.py", "RATE = 20", "RATE = 20  # percent", "");
    shop.edit_reaches("README.md", "one", "two", "");
    shop.edit_reaches("shop.py", "RATE = 20", "RATE = 19", "tax");
    shop.edit_reaches("shop.py", "LIMIT = 100", "LIMIT = 99", "ceiling");
    shop.edit_reaches(
        "shop.py",
        "class Cart:",
        "class Cart:\n    def __len__(self): return 0",
        "cart",
    );
    shop.edit_reaches("shop.py", "int(text)", "int(text, 10)", "cached1 cached2");
    shop.edit_reaches("shop.py", "\"db\"", "\"database\"", "db1 db2");
    shop.edit_reaches("cities.json", "1", "2", "cities");
    shop.edit_reaches("words.py", "'a'", "'b'", "collected words");
    shop.edit_reaches(
        "test_db.py",
        "def test_without",
        "def test_new(): mark('new'); assert shop\ndef test_without",
        "new",
    );
    shop.edit_reaches(
        "shop.py",
        "def connect",
        "import os\nNEW = 1\ndef fresh(): return 1\ndef connect",
        "db1",
    );
    shop.project.write("CHANGES.md", "new");
    shop.project.write(
        "test_more.py",
        "from marks import mark\ndef test_more(): mark('more')\n",
    );
    shop.edit_reaches("README.md", "two", "three", "more");
}

#[test]
#[ignore = "needs pytest"]
fn what_the_record_cannot_explain_runs_everything_and_says_why() {
    let shop = Marked::new(shop("").with_new_python());
    shop.edit_reaches("README.md", "one", "two", ALL)
        .has("scope", "full")
        .says("since there is no record");
    shop.edit_reaches("unread.csv", "1", "2", ALL)
        .says("since no test was seen to read unread.csv");
    shop.project.write("extra.json", "{}");
    shop.edit_reaches("README.md", "two", "three", ALL)
        .says("since extra.json is new");
    shop.project.append(".gitignore", ".env\n");
    shop.affected();
    shop.project.write(".env", "A=1");
    shop.affected()
        .has("counts/reused", 0)
        .says("since .env has changed");
    shop.client.refused(
        "run_tests",
        json!({"affected": true, "keyword": "a"}),
        "bad-argument",
    );
}

#[test]
#[ignore = "needs pytest"]
fn selection_works_beside_coverage_and_xdist() {
    let plugins = concat!(env!("CARGO_MANIFEST_DIR"), "/target/tools/pytest-plugins");
    let project = shop("-p xdist.plugin -p pytest_cov.plugin -n 2 --cov=shop --cov-fail-under=100")
        .with_env("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
        .with_env("COVERAGE_CORE", "sysmon")
        .with_env("PYTHONPATH", plugins);
    let shop = Marked::recorded(project.with_new_python());
    shop.edit_reaches("shop.py", "sum(prices)", "sum(prices, 0)", "total");
    shop.edit_reaches("shop.py", "\"db\"", "\"database\"", "db1 db2");
}

#[test]
#[ignore = "needs pytest"]
fn a_red_case_and_a_test_that_starts_a_process_run_until_they_need_not() {
    let project = shop("").with_new_python();
    let spawner = "import subprocess\nfrom marks import mark\ndef test_cli(): mark('cli'); subprocess.run(['true'], check=True)\n";
    project.write("test_cli.py", spawner);
    let shop = Marked::recorded(project);
    shop.project.edit("shop.py", "sum(prices)", "0");
    shop.affected()
        .has("counts/failed", 1)
        .has("counts/passed", 1);
    shop.affected()
        .has("counts/failed", 1)
        .has("counts/passed", 0);
    shop.ran();
    shop.edit_reaches(
        "shop.py",
        "return 0\n\ndef tax",
        "return sum(prices)\n\ndef tax",
        "cli total",
    );
}

#[test]
#[ignore = "needs pytest"]
fn a_module_that_no_longer_compiles_is_red_though_no_test_enters_the_edit() {
    let project = shop("").with_new_python();
    project.append("shop.py", "def unused():\n    return 1\n");
    let shop = Marked::recorded(project);
    shop.project.edit("shop.py", "return 1\n", "break\n");
    shop.affected().has("verdict", "red").says("SyntaxError");
}

#[test]
#[ignore = "needs pytest"]
fn any_python_selects_at_least_by_file() {
    let shop = Marked::recorded(shop(""));
    shop.edit_reaches("words.py", "'a'", "'b'", "collected words");
    shop.project.edit("shop.py", "sum(prices)", "0");
    shop.affected().has("counts/failed", 1);
    assert!(!shop.ran().contains("collected"));
}

const UNITTEST_CASES: &str = r#"import shop
from marks import mark
class Plain(TestCase):
    def test_total(self): mark("total"); self.assertEqual(shop.total([1]), 1)
    def test_tax(self): mark("tax"); self.assertEqual(shop.tax(0), 0)
"#;
const UNITTEST_SET_UP: &str = r#"import shop
from marks import mark
mark("collected")
class WithSetUp(TestCase):
    @classmethod
    def setUpClass(cls): super().setUpClass(); cls.db = shop.connect()
    def test_first(self): mark("db1"); self.assertTrue(self.db)
    def test_second(self): mark("db2"); self.assertTrue(self.db)
"#;

#[test]
#[ignore = "needs Django"]
fn unittest_and_django_select_by_function() {
    let manage = "import os, sys\nos.environ['DJANGO_SETTINGS_MODULE'] = 'settings'\nfrom django.core.management import execute_from_command_line\nexecute_from_command_line(sys.argv)\n";
    for (runner, base) in [
        ("unittest", "from unittest import TestCase\n"),
        (
            "django",
            "from django.test import SimpleTestCase as TestCase\n",
        ),
    ] {
        let project = Project::new(&[
            (
                "testloop.toml",
                &format!("[suites.unit]\nrunner = '{runner}'\n"),
            ),
            ("manage.py", manage),
            ("settings.py", "SECRET_KEY = 'test'\n"),
            ("marks.py", MARK),
            ("shop.py", SHOP),
            ("test_a.py", &format!("{base}{UNITTEST_SET_UP}")),
            ("test_b.py", &format!("{base}{UNITTEST_CASES}")),
        ]);
        let shop = Marked::recorded(project.with_new_python());
        shop.edit_reaches("shop.py", "sum(prices)", "sum(prices, 0)", "total")
            .never_says("leaves out");
        shop.edit_reaches("shop.py", "\"db\"", "\"database\"", "collected db1 db2");
    }
}

#[test]
#[ignore = "needs pytest"]
fn a_complete_run_that_contradicts_a_selection_says_so_and_drops_the_record() {
    let project = Project::pytest(&[
        ("test_a.py", "import os\ndef test_a(): assert os.sep\n"),
        (
            "test_b.py",
            "import os\ndef test_b(): assert 'LEFT' not in os.environ\n",
        ),
    ]);
    project.commit();
    let shop = Marked::recorded(project);
    shop.project.edit(
        "test_a.py",
        "assert os.sep",
        "assert os.environ.setdefault('LEFT', 'over')",
    );
    shop.affected()
        .has("verdict", "green")
        .has("counts/reused", 1);
    let check = shop.client.call("check_change", json!({}));
    check
        .has("verdict", "not_done")
        .says("contradicts an `affected` run, which had reused pytest::test_b.py::test_b");
    let classified = shop.client.call("classify_result", json!({}));
    assert!(
        classified["cases"][0]["evidence"]
            .to_string()
            .contains("it ran none of the changed code")
    );
    shop.affected()
        .has("verdict", "red")
        .has("counts/reused", 0)
        .says("no record");
}

#[test]
#[ignore = "needs pytest"]
fn only_a_failure_that_ran_none_of_the_changed_code_says_so() {
    let project = shop("").with_new_python();
    project.append("test_db.py", "def test_service():\n    import os\n    assert not os.path.exists(os.environ['MARKS'] + '.down')\n");
    let shop = Marked::recorded(project);
    std::fs::write(shop.folder.path().join("marks.down"), "").unwrap();
    shop.project.edit("shop.py", "sum(prices)", "0");
    shop.client
        .run_tests()
        .has("counts/failed", 2)
        .never_says("contradicts");
    let classified = shop.client.call("classify_result", json!({}));
    classified.says("none of the changed code");
    for case in classified["cases"].as_array().unwrap() {
        let says_so = case["evidence"]
            .to_string()
            .contains("none of the changed code");
        assert_eq!(
            says_so,
            case["id"].to_string().contains("test_service"),
            "{case}"
        );
    }
}

#[test]
#[ignore = "needs pytest"]
fn a_method_that_stores_into_its_object_is_a_cache_only_if_tests_share_that_object() {
    let prices = "def rate(): return 1
class Base:
    price = None
    def load(self):
        self.price = self.price or rate()
class Own(Base):
    def get(self): return self.price
";
    let tests = "import prices
from marks import mark
def test_loads(): mark('loads'); prices.Base().load()
def test_other(): mark('other'); assert not prices.Own().get()
";
    let shared = "def fee(): return 1
class Table:
    price = None
    def fill(self): self.price = self.price or fee()
TABLE = Table()
def cost(): return TABLE.price
";
    let tests_of_shared = "import shared
from marks import mark
def test_fills(): mark('fills'); shared.TABLE.fill()
def test_reads(): mark('reads'); assert shared.cost()
";
    let project = Project::pytest(&[
        ("marks.py", MARK),
        ("prices.py", prices),
        ("test_prices.py", tests),
        ("shared.py", shared),
        ("test_shared.py", tests_of_shared),
    ]);
    let shop = Marked::recorded(project.with_new_python());
    shop.edit_reaches("prices.py", "return 1", "return 2", "loads");
    shop.edit_reaches("shared.py", "return 1", "return 2", "fills reads");
}

#[test]
#[ignore = "needs pytest"]
fn a_cache_is_followed_to_special_methods_that_it_does_not_name() {
    let till = "import functools
class Till:
    one = None
    def __init__(self): self.cash = 1
    @classmethod
    def shared(cls):
        cls.one = cls.one or cls()
        return cls.one
class Coin:
    def __neg__(self): return 10
COIN = Coin()
@functools.cache
def debt(): return -COIN
";
    let tests = "import till
from marks import mark
def test_opens(): mark('opens'); till.Till.shared()
def test_counts(): mark('counts'); till.Till.shared()
def test_borrows(): mark('borrows'); till.debt()
def test_owes(): mark('owes'); till.debt()
";
    let files = [
        ("marks.py", MARK),
        ("till.py", till),
        ("test_till.py", tests),
    ];
    let shop = Marked::recorded(Project::pytest(&files).with_new_python());
    shop.edit_reaches("till.py", "cash = 1", "cash = 2", "counts opens");
    shop.edit_reaches("till.py", "return 10", "return 20", "borrows owes");
}

#[test]
#[ignore = "needs pytest"]
fn fail_fast_keeps_the_record() {
    let shop = Marked::recorded(shop("").with_new_python());
    shop.project.edit("shop.py", "int(text)", "0");
    let arguments = json!({"affected": true, "fail_fast": true});
    let first = shop.client.call("run_tests", arguments);
    first.has("verdict", "red");
    shop.client
        .call("get_run", json!({"run_id": first["run_id"]}));
    shop.ran();
    let mended = "int(text, 10)\n\n@";
    shop.edit_reaches("shop.py", "0\n\n@", mended, "cached1 cached2");
}

#[test]
#[ignore = "needs pytest"]
fn a_test_that_mocks_the_file_system_does_not_see_the_recording() {
    let test = "import os
from unittest import mock
def test_mocked():
    with mock.patch('os.fspath') as fspath, mock.patch('os.getcwd') as getcwd:
        open('data.txt').close()
    assert not fspath.called and not getcwd.called
";
    let project = Project::pytest(&[("test_a.py", test), ("data.txt", "")]).with_new_python();
    project.serve().run_tests().has("verdict", "green");
}

#[test]
#[ignore = "needs pytest"]
fn code_that_is_compiled_from_a_string_is_no_module() {
    let project = shop("").with_new_python();
    let test =
        "def test_snippet(): mark('snippet'); exec(compile('shop.total([])', 'words', 'exec'))\n";
    project.append("test_shop.py", test);
    let shop = Marked::recorded(project);
    shop.edit_reaches("shop.py", "sum(prices)", "sum(prices, 0)", "snippet total");
}
