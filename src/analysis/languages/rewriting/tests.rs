use std::collections::BTreeSet;

use super::{Mark, Program};

/// A file whose only function has this body.
fn file_with(path: &str, body: &str) -> String {
    match path {
        "a.py" => format!("def f(a, b):\n    {}\n", body.replace('\n', "\n    ")),
        "a.ts" => format!("function f(a: number, b: Array<number>) {{\n{body}\n}}\n"),
        "a.go" => format!("package a\nfunc F(a, b int) int {{\n{body}\n}}\n"),
        "a.rs" => format!("fn f(a: u8, b: u8) -> u8 {{\n{body}\n}}\n"),
        _ => format!("class A {{ int f(int a, int b) {{\n{body}\n}} }}\n"),
    }
}

/// The first of the body's first line.
fn mutant_of(path: &str, body: &str) -> Option<String> {
    let text = file_with(path, body);
    let program = Program::parse(path, &text).unwrap();
    let line = BTreeSet::from([if path == "a.go" { 3 } else { 2 }]);
    let statements = program.statements();
    let mutants = statements
        .iter()
        .flat_map(|statement| statement.mutants(&line));
    mutants
        .min_by_key(|mutant| mutant.rank)
        .map(|mutant| mutant.after)
}

#[test]
fn a_line_gets_its_most_telling_fault() {
    for (path, body, expected) in [
        (
            "a.py",
            "return a + 1 if a and b >= 5 else 0",
            "return a + 1 if a and b > 5 else 0",
        ),
        ("a.py", "return a and b", "return a or b"),
        ("a.py", "if a == b:\n  g()", "if False and (a == b):"),
        ("a.py", "if a > b:\n  a = b", "if False and (a > b):"),
        ("a.py", "return a is not None", "return a is None"),
        ("a.py", "a.total += b", "a.total -= b"),
        ("a.py", "a.items.append(b)", "pass"),
        ("a.py", "return g(a)", "return None"),
        (
            "a.ts",
            "const c: Map<A, B> = g(a < b);",
            "const c: Map<A, B> = g(a <= b);",
        ),
        ("a.ts", "if (a) { g(); }", "if (false && (a)) { g(); }"),
        ("a.go", "return a * b", "return a / b"),
        ("a.go", "for a <= b {\ng()\n}", "for a < b {"),
        ("a.rs", "g::<Vec<u8>>(a, true)", "g::<Vec<u8>>(a, false)"),
        (
            "a.rs",
            "if a > 9 { 1 } else { b }",
            "if a >= 9 { 1 } else { b }",
        ),
        (
            "A.java",
            "return a > 0 || b > 0 ? 1 : 2;",
            "return a >= 0 || b > 0 ? 1 : 2;",
        ),
    ] {
        assert_eq!(mutant_of(path, body).as_deref(), Some(expected));
    }
}

#[test]
fn logging_wording_and_annotations_get_none() {
    for (path, body) in [
        ("a.py", "log.debug('%d', a + 1)"),
        ("a.py", "if a > b:\n  logger.warning('late')"),
        ("a.py", "raise ValueError(f'{a}', b + 1)"),
        ("a.py", "text = 'Only ' + a"),
        ("a.py", "c: Literal[1] = a"),
        ("a.py", "timeout = a * 2"),
        ("a.ts", "console.log(a > 1);"),
        ("a.ts", "throw new Error(g(a + 1));"),
        ("a.go", "fmt.Println(a + 1)"),
        ("a.go", "return fmt.Errorf(\"line %d\", a+1)"),
        ("a.rs", "tracing::debug!(\"{}\", a > 1);"),
        ("A.java", "System.out.println(a + 1);"),
    ] {
        assert_eq!(mutant_of(path, body), None, "{body}");
    }
}

#[test]
fn code_with_a_probe_before_each_statement_is_still_sound() {
    for (path, text, lines) in [
        (
            "a.py",
            "'Doc.'\nfrom __future__ import annotations\nimport os\nclass A:\n\tx: int\n\tdef f(self):\n\t\tif self: return 1\n\t\tmatch self:\n\t\t\tcase 1:\n\t\t\t\tg(); h()\nif __name__ == '__main__':\n\tg()\n",
            &[7, 7, 8, 10, 10][..],
        ),
        (
            "a.ts",
            "#!/bin/node\n'use strict'\nexport type A = 1\nexport const f = (a) => (b) => a + b\nif (f) g()\nelse if (h) return\nswitch (f) { case 1: g()\ndefault: h() }",
            &[4, 4, 4, 5, 5, 6, 6, 7, 7, 8],
        ),
        (
            "a.go",
            "package a\nvar A = 1\nfunc F() {\nswitch A {\ncase 1:\ng()\n}\n}",
            &[4, 6],
        ),
        (
            "a.rs",
            "//! Doc.\n/// Doc.\nconst fn c() -> u8 { 1 }\nfn f() -> u8 {\nmatch g() {\n1 => 2,\n_ => { 3 }\n}\n}\n#[cfg(test)] mod tests { fn t() { g(); } }",
            &[5, 6, 7],
        ),
        (
            "A.java",
            "class A { A() {\nsuper();\nif (a) g();\nelse h();\n} }",
            &[3, 3, 4],
        ),
    ] {
        let program = Program::parse(path, text).unwrap();
        let mut statements = program.statements();
        statements.retain(|statement| statement.takes_a_probe());
        assert_eq!(
            Vec::from_iter(statements.iter().map(|own| own.line)),
            lines,
            "{path}"
        );
        let mark = Mark {
            folder: "/it's \"here\"",
            number: 1,
        };
        let probes = program.probes(&Vec::from_iter(statements.iter().map(|own| (own, mark))));
        let probed = program.reporting(mark.folder, probes).text;
        let again = Program::parse(path, &probed).unwrap();
        assert!(!again.tree.root_node().has_error(), "{probed}");
    }
}
