"""The sample report in Chromium. Its screenshots are left in target/screenshots."""

import re

import pytest
from browser import chromium
from sandbox import BINARY, REPOSITORY, Sandbox

SECTIONS = {
    "changes": ["test-weakened", "No test runs", "+if goods > 10000:"],
    "history": ["test_free_shipping_from_fifty"],
    "runs": ["2 not affected", "expected: 5000"],
    "gates": ["for the high-risk surface prices", "it needs JUDGE_KEY"],
    "scenarios": ["Which order was it again?", "You named order unknown."],
    "skill-evals": ["75% with the skill and 0% without"],
    "optimizations": ["95% interval", "not other tasks", "+- Replace `&` with `and`."],
    "sessions": ["No README says that one test is known to fail."],
}


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    return Sandbox(tmp_path_factory.mktemp("report"))


@pytest.fixture(scope="module")
def report(sandbox):
    sandbox.run("env", f"TESTLOOP_BINARY={BINARY}", REPOSITORY / "scripts/sample-report", "shop")
    return sandbox.project / "shop/report.html"


@pytest.fixture(scope="module")
def page(sandbox):
    with chromium(sandbox) as page:
        yield page


def test_it_loads_nothing(page, report):
    page.open(report)
    assert (page.requests(), page.complaints()) == ([report.as_uri()], [])


def test_its_policy_would_stop_a_load_and_a_script(page, report):
    planted = report.with_name("planted.html")
    markup = '<img src="dot.png"><script>document.title = "ran"</script>'
    planted.write_text(report.read_text().replace("<main>", f"<main>{markup}"))
    page.open(planted)
    assert page.evaluate("document.title") == "testloop: shop"
    assert ["Content Security Policy" in it for it in page.complaints()] == [True, True]


def test_each_section_shows_its_loop(page, report):
    page.open(report)
    shown = dict(page.each("section", "[it.id, it.innerText]"))
    assert list(shown) == list(SECTIONS)
    assert [it for name, texts in SECTIONS.items() for it in texts if it not in shown[name]] == []
    assert set(page.each("a", "it.getAttribute('href')")) == {
        f"#{name}" for name in SECTIONS if name != "history"
    }
    assert page.each("svg g", "it.classList[0]") == ["kept", "kept", "dropped", "kept"]


def test_it_fits_a_phone(page, report):
    page.open(report, width=390)
    page.each("details", "it.open = true")
    assert page.evaluate("document.documentElement.scrollWidth") == 390


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_follows_the_colour_scheme(page, report, scheme):
    page.open(report, scheme)
    screenshots = REPOSITORY / "target/screenshots"
    screenshots.mkdir(exist_ok=True)
    (screenshots / f"{scheme}.png").write_bytes(page.screenshot())

    def is_bright(part):
        (colour,) = page.each("body", f"getComputedStyle(it).{part}")
        return min(map(int, re.findall(r"\d+", colour))) > 200

    assert is_bright("backgroundColor") == (scheme == "light")
    assert is_bright("color") == (scheme == "dark")
