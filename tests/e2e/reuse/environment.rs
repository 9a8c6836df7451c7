use super::complete_runs::{TEST_OTHER, scripted};
use super::{MARK, Marked};
use crate::support::Project;

/// A project with an uncommitted note, whose one test expects `expression` to be 1.
fn expecting_one(expression: &str) -> Project {
    let test = TEST_OTHER.replace("len('a')", expression);
    let project = Project::new(&[
        (".gitignore", "*.log\n"),
        ("marks.py", MARK),
        ("test_other.py", &format!("import os, pathlib, sys\n{test}")),
    ]);
    project.commit();
    project.write("notes.md", "new");
    project
}

#[test]
fn any_change_of_the_environment_makes_the_run_anew() {
    let shop = scripted();
    let outside = tempfile::tempdir().unwrap();
    let linked = outside.path().join("rates.txt");
    std::fs::write(&linked, "1").unwrap();
    std::os::unix::fs::symlink(outside.path(), shop.project.path("shared")).unwrap();
    shop.project.commit();
    shop.project.write("notes.md", "newer");
    shop.check_runs("sh");
    for file in [
        ".env",
        "build/table.py",
        "node_modules/left-pad/index.js",
        "shared/rates.txt",
    ] {
        for content in ["first", "second one"] {
            shop.project.write(file, content);
            shop.check_runs("sh");
            shop.check_runs("");
        }
    }
    let output = shop
        .project
        .testloop(&["check"])
        .env("REGION", "eu")
        .output();
    assert!(output.unwrap().status.success());
    assert_eq!(shop.ran(), "sh");
}

#[test]
fn a_python_package_outside_the_project_is_part_of_the_environment() {
    let packages = tempfile::tempdir().unwrap();
    let module = packages.path().join("rates.py");
    std::fs::write(&module, "ONE = 1\n").unwrap();
    let project = expecting_one("__import__('rates').ONE");
    let shop = Marked::new(project.with_env("PYTHONPATH", packages.path().to_str().unwrap()));
    shop.check_runs("other");
    shop.check_runs("");
    std::fs::write(&module, "ONE = 100\n").unwrap();
    shop.check_fails();
}

#[test]
fn a_python_package_that_only_a_child_process_loads_is_part_of_the_environment() {
    let packages = tempfile::tempdir().unwrap();
    let module = packages.path().join("rates.py");
    std::fs::write(&module, "exit(1)\n").unwrap();
    let project = expecting_one("os.system(sys.executable + ' -m rates') >> 8");
    let shop = Marked::new(project.with_env("PYTHONPATH", packages.path().to_str().unwrap()));
    shop.check_runs("other");
    shop.check_runs("");
    std::fs::write(&module, "exit(10)\n").unwrap();
    shop.check_fails();
}

#[test]
fn an_ignored_log_that_a_test_reads_is_part_of_the_environment() {
    let shop = Marked::new(expecting_one("len(pathlib.Path('in.log').read_text())"));
    shop.project.write("in.log", "a");
    shop.check_runs("other");
    shop.check_runs("");
    shop.project.write("in.log", "ab");
    shop.check_fails();
}

#[test]
fn an_empty_folder_is_part_of_the_environment() {
    let shop = Marked::new(expecting_one("os.path.isdir('uploads')"));
    std::fs::create_dir(shop.project.path("uploads")).unwrap();
    shop.check_runs("other");
    shop.check_runs("");
    std::fs::remove_dir(shop.project.path("uploads")).unwrap();
    shop.check_fails();
}
