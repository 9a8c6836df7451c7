use serde_json::json;

use crate::support::{Project, Tool};

const LISTS: &str = r#"cmake_minimum_required(VERSION 3.20)
project(shop C)
option(SHOP_BUILD_TESTS "" OFF)
if(SHOP_BUILD_TESTS)
  enable_testing()
  add_executable(cart EXCLUDE_FROM_ALL cart.c)
  add_test(NAME cart COMMAND cart)
  add_test(NAME open COMMAND touch opened)
  add_test(NAME close COMMAND rm opened)
  add_test(NAME "odd (.* name" COMMAND sh -c "test -e opened && echo $WORD && exit 1")
  add_test(NAME skipped COMMAND false)
  set_tests_properties(open PROPERTIES FIXTURES_SETUP shop)
  set_tests_properties(close PROPERTIES FIXTURES_CLEANUP shop)
  set_tests_properties("odd (.* name" PROPERTIES FIXTURES_REQUIRED shop)
  set_tests_properties(skipped PROPERTIES SKIP_RETURN_CODE 1)
endif()
"#;
const CART: &str = "#include <assert.h>\nint main(void) { assert(1 + 1 == 3); }\n";

#[test]
#[ignore = "needs cmake"]
fn todays_sources_are_built_and_tests_are_selected_with_their_fixtures() {
    let project = Project::needing(Tool::Cmake, &[("CMakeLists.txt", LISTS), ("cart.c", CART)]);
    project.write(
        "testloop.toml",
        "[suites.ctest]\nrunner = 'ctest'\nenv.WORD = 'opened'",
    );
    project.commit();
    let client = project.serve();
    let run = client.run_tests();
    run.has(
        "counts",
        json!({"total": 5, "passed": 2, "failed": 2, "errored": 0, "skipped": 1, "quarantined": 0, "reused": 0}),
    );
    run.has("problems", json!([])).has("reruns_not_made", 0);
    run.says("-DSHOP_BUILD_TESTS=ON");
    assert_eq!(run.failure("ctest::cart")["location"], "cart.c:2");
    let odd = run.failure("ctest::odd (.* name");
    assert_eq!(
        [&odd["message"], &odd["location"]],
        ["opened", "CMakeLists.txt:10"]
    );
    assert_eq!(odd["outcomes"], json!(["fail", "fail", "fail"]));
    assert_eq!(project.run("git", &["status", "--porcelain"]), "");

    // The project's own build folder is detected and used, although git does not ignore it.
    std::fs::remove_file(project.path("testloop.toml")).unwrap();
    project.run("cmake", &["-B", "out", "-DSHOP_BUILD_TESTS=ON"]);
    project.edit("cart.c", "== 3", "== 2");
    let by_file = json!({"tests": ["cart.c"]});
    let fixed = client.call("run_tests", by_file.clone());
    fixed.has("verdict", "green").has("counts/total", 1);
    assert!(project.has("out/cart"));

    // The base has no build folder, which is no change to the command.
    project.write(".gitignore", "out");
    project.commit();
    project.append("cart.c", "// a remark\n");
    let (code, reply) = project.cli(&["guard", "--base", "HEAD"]);
    assert_eq!(code, 0, "{reply}");

    // By its time, make would take this file for the one that it has built.
    project.write("cart.c", "int main(void) { return missing; }\n");
    project.run("touch", &["-t", "200001010000", "cart.c"]);
    let broken = client.call("run_tests", by_file);
    broken
        .has("problems/0/code", "build-failed")
        .says("cart.c:1:");
}

#[test]
fn only_an_own_project_that_adds_tests_is_a_suite() {
    let with_tests = "project(a)\nadd_test(NAME a COMMAND a)";
    let project = Project::new(&[
        (
            "app/CMakeLists.txt",
            "project(a)\nenable_testing()\n# add_test(a a)",
        ),
        ("deps/zip/CMakeLists.txt", with_tests),
        ("lib/CMakeLists.txt", "project(a)\nadd_subdirectory(core)"),
        ("lib/core/CMakeLists.txt", with_tests),
    ]);
    let status = project.serve().call("project_status", json!({}));
    assert_eq!(status.each("suites", "name"), ["ctest@lib"]);
}
