//! What the skills and the manual show is what the server takes.

use regex::Regex;
use serde_json::Value;

use crate::support::{Project, repository_files};

fn pages() -> Vec<(String, String)> {
    [
        "skills",
        "docs",
        "README.md",
        "CONTRIBUTING.md",
        "examples/README.md",
    ]
    .map(repository_files)
    .concat()
}

#[test]
fn each_call_that_is_shown_fits_its_tools_schema() {
    let project = Project::new(&[]);
    let tools = project.serve().tools();
    let mut calls = 0;
    let call = Regex::new(r"(?m)(?:^|`)([a-z_]+) (\{(?:\x22[^`\n]*)?\})(?:$|`)").unwrap();
    for (file, text) in pages() {
        for shown in call.captures_iter(&text) {
            let fault = format!("{file}: {}", &shown[0]);
            let tool = tools
                .iter()
                .find(|tool| tool.name == shown[1])
                .expect(&fault);
            let mut schema = Value::Object((*tool.input_schema).clone());
            schema["additionalProperties"] = false.into();
            let mut compiler = boon::Compiler::new();
            let mut schemas = boon::Schemas::new();
            compiler.add_resource("tool.json", schema).unwrap();
            let schema = compiler.compile("tool.json", &mut schemas).unwrap();
            let arguments = serde_json::from_str(&shown[2]).expect(&fault);
            schemas.validate(&arguments, schema).expect(&fault);
            calls += 1;
        }
    }
    assert!(calls > 40, "only {calls} calls were found");
}

#[test]
fn each_code_that_a_skill_explains_is_in_the_source() {
    let source: String = repository_files("src")
        .into_iter()
        .map(|(_, text)| text)
        .collect();
    let code = Regex::new(r"`([a-z]+(?:-[a-z]+)+)`").unwrap();
    let mut codes = 0;
    for (file, text) in repository_files("skills") {
        let first_cells = text
            .lines()
            .filter_map(|line| line.strip_prefix("| ")?.split(" | ").next());
        for found in first_cells.flat_map(|cell| code.captures_iter(cell)) {
            assert!(
                source.contains(&format!("\"{}\"", &found[1])),
                "{file}: {}",
                &found[1]
            );
            codes += 1;
        }
    }
    assert!(codes > 40, "only {codes} codes were found");
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^)#:]*)(?:#([^)]+))?\)").unwrap();
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let anchor_of = |heading: &str| {
        let words = heading
            .trim_start_matches('#')
            .trim()
            .to_lowercase()
            .replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    let mut links = 0;
    for (file, text) in pages() {
        for found in link.captures_iter(&text) {
            let target = match &found[1] {
                "" => root.join(&file),
                path => root.join(&file).with_file_name(path),
            };
            assert!(target.exists(), "{file}: {}", &found[0]);
            if let Some(anchor) = found.get(2) {
                let page = std::fs::read_to_string(target).unwrap();
                let mut headings = page.lines().filter(|line| line.starts_with('#'));
                assert!(
                    headings.any(|line| anchor_of(line) == anchor.as_str()),
                    "{file}: {}",
                    &found[0]
                );
            }
            links += 1;
        }
    }
    assert!(links > 100, "only {links} links were found");
}
