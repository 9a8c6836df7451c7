use super::{ItemKind, Outline, Strength};

fn outline(path: &str, text: &str) -> Outline {
    Outline::of(path, text, true).unwrap()
}

fn names(outline: &Outline) -> Vec<&str> {
    let mut names: Vec<_> = outline.tests().map(|item| item.name.as_str()).collect();
    names.sort_unstable();
    names
}

#[test]
fn tests_are_named_as_their_runners_name_them() {
    let python = "class TestA:\n  def test_b(self): pass\n@fixture\ndef test_data(): pass";
    assert_eq!(names(&outline("t.py", python)), ["TestA::test_b"]);
    let script = "describe('a', () => { it.each([1])('b %i', (n: number) => {}); });";
    assert_eq!(names(&outline("t.ts", script)), ["a > b %i"]);
    let go = "package a\nfunc TestMain(m *M) {}\nfunc TestA(t *T) {}\nfunc ExampleB() {}";
    assert_eq!(names(&outline("t.go", go)), ["ExampleB", "TestA"]);
    let rust = "impl A {\n/// ```\n/// f();\n/// ```\nfn f() {}\n}\n#[cfg(test)] mod tests { #[test] fn b() {} }";
    let inline = Outline::of("lib.rs", rust, false).unwrap();
    assert_eq!(names(&inline), ["A::f", "tests::b"]);
    assert!(rust[inline.inline_tests[0].bytes.clone()].starts_with("#[cfg(test)] mod"));
}

#[test]
fn a_fingerprint_ignores_the_name_and_the_layout_but_not_the_structure() {
    let print = |path, text| outline(path, text).items[0].fingerprint.clone();
    let python = print("t.py", "def test_a():\n  if x:\n    f('a', 1000)\n  g()");
    let tidied = "def test_b():\n  'Doc.'\n  if (x):  # why\n    f(\n      \"a\",\n      1_000,\n    )\n  g()";
    assert_eq!(python, print("t.py", tidied));
    assert_ne!(
        python,
        print("t.py", "def test_a():\n  if x:\n    f('a', 1000)\n    g()")
    );
    assert_eq!(
        print("t.js", "it('a', () => { f('x') })"),
        print("t.js", "it(\"b\", () => {\n  f(\"x\");\n});")
    );
}

#[test]
fn the_suites_of_playwright_and_mocha_hold_their_tests() {
    for code in [
        "test.describe('a', () => { test.beforeEach(() => {}); test('b', () => {}) })",
        "context('a', () => { specify('b', () => {}) })",
    ] {
        let mut items = outline("t.js", code).items;
        items.retain(|item| item.kind == ItemKind::Test);
        let names: Vec<_> = items.iter().map(|item| item.name.as_str()).collect();
        assert_eq!(names, ["a > b"], "{code}");
    }
}

#[test]
fn assertions_are_ranked() {
    use Strength::{Bounded, Exact, Loose, Vacuous};
    let frames = |path, code| match path {
        "t.py" => format!("def test_a():\n  {code}"),
        "t.js" => format!("it('a', () => {{ {code} }})"),
        "t.rs" => format!("#[test] fn a() {{ {code} }}"),
        _ => format!("package a\nfunc TestA(t *T) {{\nif {code} {{\nt.Error(1)\n}}\n}}"),
    };
    for (path, code, expected) in [
        ("t.py", "assert f(1) == 2", Exact),
        ("t.py", "assert f(1) == approx(2)", Bounded),
        ("t.py", "self.assertIn(2, f(1))", Bounded),
        ("t.py", "assert f(1) is not None", Loose),
        ("t.py", "assert f(1) == 2 or True", Vacuous),
        ("t.py", "assert (f(1) == 2, 'why')", Vacuous),
        ("t.py", "assert x == x", Vacuous),
        ("t.js", "expect(f(1)).toBe(2)", Exact),
        ("t.js", "assert.deepStrictEqual(f(1), [2])", Exact),
        ("t.js", "expect(f(1)).to.deep.equal([2])", Exact),
        ("t.js", "expect(f(1)).to.be.above(1)", Bounded),
        ("t.js", "expect(f(1)).toBeGreaterThan(1)", Bounded),
        ("t.js", "expect(f(1)).not.toBe(3)", Loose),
        ("t.js", "expect(true).toBe(true)", Vacuous),
        ("t.rs", "assert_eq!(f(1), 2, \"{}\", a < b);", Exact),
        ("t.rs", "assert!(f(1).is_ok());", Loose),
        ("t.rs", "assert!(true);", Vacuous),
        ("t.go", "got := f(1); got != 2", Exact),
        ("t.go", "got < 2", Bounded),
        ("t.go", "false && got != 2", Vacuous),
    ] {
        let item = outline(path, &frames(path, code)).items.remove(0);
        assert_eq!(item.kind, ItemKind::Test);
        let strengths: Vec<_> = item.checks.iter().map(|check| check.strength).collect();
        assert_eq!(strengths, [expected], "{code}");
    }
}

#[test]
fn deep_nesting_does_not_exhaust_the_stack() {
    let deep = format!(
        "def test_a():\n  assert {}x{}",
        "(".repeat(390),
        ")".repeat(390)
    );
    assert_eq!(outline("t.py", &deep).items[0].checks.len(), 1);
}
