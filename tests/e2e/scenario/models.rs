//! Model endpoints, mocked on loopback.

use serde_json::{Value, json};

use super::{Bench, ECHO};
use crate::support::{Mock, Project, output_of};

const KEY: &str = "sk-test-0123456789";
const PASS: &str = r#"{"verdict": "pass", "reason": "it is"}"#;
const JUDGED: &str = "inputs: [{id: a, input: hello}]\ncontracts: [{rubric: It is polite}]\n";

fn completion(text: &str) -> (&'static str, Value) {
    let choice = json!({"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}});
    (
        "200 OK",
        json!({"model": "m", "choices": [choice], "usage": {"total_tokens": 9}}),
    )
}

fn bench(provider: &str, url: &str, rest: &str) -> Bench {
    let model = format!(
        "model: {{provider: {provider}, name: m-medium, base_url: '{url}', api_key_env: JUDGE_KEY}}\n"
    );
    Bench::new(
        Project::new(&[]).with_env("JUDGE_KEY", KEY),
        &format!("{ECHO}{model}{rest}"),
    )
}

#[test]
fn an_openai_compatible_server_is_retried_as_it_asks() {
    let server = Mock::new(|_, count| match count {
        0 => ("429 Slow down\r\nretry-after: 0", json!({})),
        1 => ("400 No response_format", json!({})),
        _ => completion(PASS),
    });
    let bench = bench("openai", &format!("{}/v1", server.url), JUDGED);
    bench.act("publish");
    bench
        .run(json!({}))
        .has("verdict", "green")
        .has("model_tokens", 9);
    let requests = server.requests();
    assert!(
        requests[2].body["model"] == "m-medium" && requests[2].body["reasoning_effort"].is_null()
    );
    assert!(
        requests[2].head.starts_with("post /v1/chat/completions")
            && requests[2].head.contains(&format!("bearer {KEY}"))
    );
    assert_eq!(
        requests
            .iter()
            .map(|request| request.body["response_format"].is_object())
            .collect::<Vec<_>>(),
        [true, true, false]
    );
}

#[test]
fn a_models_pass_never_cancels_a_deterministic_failure() {
    let server = Mock::new(|_, count| match count {
        0 => ("529 Overloaded\r\nretry-after-ms: 1", json!({})),
        _ => (
            "200 OK",
            json!({"model": "m", "content": [{"type": "text", "text": PASS}], "usage": {"input_tokens": 1, "output_tokens": 2}}),
        ),
    });
    let inputs = "inputs: [{input: hello}, {id: b, input: bye}]\ncontracts: [{rubric: It is polite}, {contains: hello}]";
    let bench = bench("anthropic", &server.url, inputs);
    bench.act("publish");
    bench
        .run(json!({}))
        .has("counts/passed", 1)
        .has("failures/0/id", "b")
        .has("verdict", "red");
    let request = &server.requests()[1];
    assert!(
        request.head.starts_with("post /v1/messages")
            && request.head.contains(&format!("x-api-key: {KEY}"))
    );
    assert!(request.head.contains("anthropic-version") && request.body["max_tokens"].is_number());
}

#[test]
fn a_refused_key_is_tried_once_and_is_never_stored() {
    let server = Mock::new(|_, _| {
        (
            "401 Unauthorized",
            json!({"error": format!("bad key {KEY}")}),
        )
    });
    let bench = bench("openai", &server.url, JUDGED);
    bench.act("publish");
    bench
        .client
        .refused("run_scenario", json!({"repeats": 3}), "scenario-not-ready")
        .says("401")
        .never_says(KEY);
    assert_eq!(server.requests().len(), 1);
    let search = output_of(&mut bench.project.program("grep", &["-rq", KEY, "."]));
    assert!(!search.status.success());
}

#[test]
fn what_is_missing_is_named_in_order_before_anything_is_spent() {
    let scenario = format!(
        "target: {{command: [no-such-agent]}}\nmodel: {{provider: openai, name: m, api_key_env: UNSET_KEY}}\n{JUDGED}"
    );
    let refusal = Bench::new(Project::new(&[]), &scenario).client.refused(
        "run_scenario",
        json!({}),
        "scenario-not-ready",
    );
    refusal
        .says("1. runner-missing")
        .says("2. no-bundle")
        .says("3. missing-key: the model's key, UNSET_KEY");
}

#[test]
fn personas_are_cast_from_stories_and_repeats_are_reworded() {
    let server = Mock::new(|request, _| {
        let prompt = request.body["messages"].to_string();
        completion(if prompt.contains("Invent the one user") {
            r#"{"personas": [{"name": "mover", "description": "Has just moved"}]}"#
        } else if prompt.contains("too like another") {
            r#"{"inputs": [{"input": "Nothing has arrived"}]}"#
        } else {
            r#"{"inputs": [{"input": "Where is my parcel?"}, {"input": "where is  my parcel?"}]}"#
        })
    });
    let bench = bench(
        "openai",
        &server.url,
        "stories: [A lost parcel] # mine\ncontracts: [{contains: a}]",
    );
    let made = bench
        .client
        .call("scenario", json!({"action": "synthesize", "count": 2}));
    made.has("personas/0/story", "A lost parcel")
        .has("inputs/1/persona", "mover");
    bench.act("check").has("problems/0/code", "duplicate");
    bench
        .client
        .call("scenario", json!({"action": "check", "fix": "refine"}))
        .has("problems", json!([]));
    bench
        .act("show")
        .has("inputs/1/input", "Nothing has arrived");
    assert!(bench.project.read(super::FILE).contains("# mine"));
}
