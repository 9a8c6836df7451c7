use serde_json::json;

use crate::support::{Project, Tool};

const CART: &str = r#"RSpec.shared_examples 'a total' do |wanted|
  it('adds up') { expect(total).to eq(wanted) }
end
RSpec.describe 'Cart' do
  let(:total) { Cart.total }
  it_behaves_like 'a total', 2
  it_behaves_like 'a total', 3
  it("has\0odd [1:2] -e *") { raise IOError, 'closed' }
  xit('is skipped') {}
  it('is left out', :slow) { raise }
end
"#;
/// It uses shared examples that only the loading of another spec file defines.
const ORDER: &str =
    "RSpec.describe 'Order' do\n  let(:total) { 2 }\n  include_examples 'a total', 2\nend\n";

#[test]
#[ignore = "needs rspec"]
fn the_pattern_of_the_rake_task_is_followed() {
    let task = "RSpec::Core::RakeTask.new(:spec) { |t| t.pattern = 'spec/**/*_{spec,check}.rb' }";
    let project = Project::needing(
        Tool::Rspec,
        &[
            ("Rakefile", task),
            ("spec/a_spec.rb", "RSpec.describe('A') { it('a') {} }"),
            (
                "spec/b_check.rb",
                "RSpec.describe('B') { it('b') { raise } }",
            ),
        ],
    );
    let run = project.serve().run_tests();
    run.has("verdict", "red").has("counts/total", 2);
}

#[test]
#[ignore = "needs rspec"]
fn examples_are_named_selected_and_rerun_and_nothing_odd_is_green() {
    let project = Project::needing(
        Tool::Rspec,
        &[
            ("Gemfile", "gem 'rspec'\n"),
            (".rspec", "--require cart\n--tag ~slow\n--order random\n"),
            ("lib/cart.rb", "module Cart\n  def self.total = 2\nend\n"),
            ("spec/cart_spec.rb", CART),
            ("spec/orders/order_spec.rb", ORDER),
        ],
    );
    let client = project.serve();
    let run = client.run_tests();
    run.has(
        "counts",
        json!({"total": 5, "passed": 2, "failed": 1, "errored": 1, "skipped": 1, "quarantined": 0, "reused": 0}),
    );
    run.has("problems", json!([])).has("reruns_not_made", 0);
    let second = run.failure("rspec::spec/cart_spec.rb::Cart > behaves like a total > adds up #2");
    assert_eq!(second["location"], "spec/cart_spec.rb:2");
    assert_eq!([&second["expected"], &second["actual"]], ["3", "2"]);
    assert_eq!(second["outcomes"], json!(["fail", "fail", "fail"]));
    assert_eq!(
        run.failure("odd [1:2] -e *")["location"],
        "spec/cart_spec.rb:8"
    );
    assert!(project.has("Gemfile.lock"), "Bundler was not used");

    // The rest is quicker without Bundler.
    project.write(
        "testloop.toml",
        "[suites.rspec]\nrunner = 'rspec'\ncommand = ['rspec']\nrerun_budget_seconds = 1",
    );
    let first = "rspec::spec/cart_spec.rb::Cart > behaves like a total > adds up";
    let selected = client.call("run_tests", json!({"tests": [first, "spec/orders"]}));
    selected.has("verdict", "green").has("counts/total", 2);
    let stopped = client.call("run_tests", json!({"keyword": "CART >", "fail_fast": true}));
    assert_eq!(stopped.each("failures", "id").len(), 1);

    for (body, sign) in [
        ("fit('a') {}", "focused-test"),
        ("it('a') { exit 0 }", "ended-early"),
        (
            "it('a') {}\nafter(:context) { raise 'late' }",
            "spec/odd_spec.rb:3",
        ),
        (
            "it('a') {}\nRSpec.configure { |c| c.after(:suite) { raise 'last' } }",
            "last",
        ),
        ("Missing", "spec/odd_spec.rb:2"),
    ] {
        project.write(
            "spec/odd_spec.rb",
            &format!("RSpec.describe 'Odd' do\n{body}\nend\n"),
        );
        let run = client.call("run_tests", json!({"tests": ["spec/odd_spec.rb"]}));
        assert_ne!(run["verdict"], "green", "{body}");
        run.says(sign);
    }
}
