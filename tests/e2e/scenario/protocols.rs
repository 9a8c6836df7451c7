//! Agents that need no wrapper. `scripts/try-protocols` tries servers that others wrote.

use serde_json::{Value, json};

use super::Bench;
use crate::support::{Mock, Project};

const REFUND: &str = "
tool_results: {find: {status: late}}
personas: [{name: ann, description: In a hurry}]
inputs: [{id: a, persona: ann, vars: {order: 17}, turns: ['Where is {{ order }}?', Thanks]}]
contracts:
  - {tool_used: find, arguments: {order: '{{ order }}'}, turn: 1}
  - {type: must_not, tool_used: find, turn: 2}
  - {contains: late, turn: 1}
  - {type: must_not, contains: '99'}";

/// The protocol's reply that calls `find`, or that says some text.
fn reply_of(protocol: &str, text: Option<&str>) -> Value {
    let usage = json!({"total_tokens": 99});
    let arguments = "{\"order\":17}";
    let call = json!({"id": "c", "function": {"name": "find", "arguments": arguments}});
    let item = match (protocol, text) {
        ("openai", None) => json!({"content": null, "tool_calls": [call]}),
        ("anthropic", None) => {
            json!({"type": "tool_use", "id": "c", "name": "find", "input": {"order": 17}})
        }
        ("anthropic", Some(text)) => json!({"type": "text", "text": text}),
        (_, None) => {
            json!({"type": "function_call", "call_id": "c", "name": "find", "arguments": arguments})
        }
        (_, Some(text)) => json!({"role": "assistant", "content": text}),
    };
    match protocol {
        "openai" => json!({"choices": [{"message": item}], "usage": usage}),
        "anthropic" => json!({"role": "assistant", "content": [item], "usage": usage}),
        _ => json!({"object": "response", "output": [item], "usage": usage}),
    }
}

#[test]
fn a_models_protocol_keeps_its_history_and_gets_scripted_results() {
    for (protocol, path, system, result) in [
        (
            "openai",
            "/v1/chat/completions",
            "/messages/0/content",
            "/messages/3/content",
        ),
        (
            "openai-responses",
            "/v1/responses",
            "/instructions",
            "/input/2/output",
        ),
        (
            "anthropic",
            "/v1/messages",
            "/system",
            "/messages/2/content/0/content",
        ),
    ] {
        let server = Mock::new(move |_, count| match count {
            0 => ("429 Slow down\r\nretry-after: 0", json!({})),
            1 => ("200 OK", reply_of(protocol, None)),
            2 => ("200 OK", reply_of(protocol, Some("It is late."))),
            _ => ("200 OK", reply_of(protocol, Some("Bye."))),
        });
        let target = format!(
            "target: {{url: '{}/v1', protocol: {protocol}, model: m, tools: [{{name: find}}],
              system: 'They are: {{{{ persona_description }}}}'}}",
            server.url
        );
        Bench::published(&[], &(target + REFUND))
            .run(json!({}))
            .has("verdict", "green")
            .has("tokens", 3 * 99);
        let last = server.requests().pop().unwrap();
        assert!(
            last.head.starts_with(&format!("post {path} ")),
            "{}",
            last.head
        );
        assert_eq!(last.body.pointer(system).unwrap(), "They are: In a hurry");
        assert_eq!(last.body.pointer(result).unwrap(), r#"{"status":"late"}"#);
        assert!(last.body.to_string().contains("It is late."));
        assert!(last.body["tools"].to_string().contains("find"));
    }
}

#[test]
fn an_a2a_server_gets_its_version_and_its_context_back() {
    let server = Mock::new(|request, _| {
        let context = &request.body["params"]["message"]["contextId"];
        let message = json!({"contextId": "c1", "parts": [{"text": format!("in {context}")}]});
        match request.body["method"].as_str() {
            Some("SendMessage") => (
                "200 OK",
                json!({"jsonrpc": "2.0", "result": {"message": message}}),
            ),
            _ => (
                "200 OK",
                json!({"jsonrpc": "2.0", "error": {"code": -32601}}),
            ),
        }
    });
    let scenario = format!(
        "target: {{url: '{}', protocol: a2a}}\ncontracts: [{{contains: c1}}]
inputs: [{{turns: [a, b]}}, {{id: t, turns: [c, d], contracts: [{{type: must_not, tool_used: x}}]}}]",
        server.url
    );
    Bench::published(&[], &scenario)
        .run(json!({}))
        .has("counts/passed", 1)
        .has("counts/unscored", 1)
        .has("verdict", "error");
}

#[test]
fn a_value_is_put_into_a_bodys_json_and_never_into_its_text() {
    let server = Mock::new(|request, _| {
        (
            "200 OK",
            json!({"r": {"say": request.body["q"], "steps": [{"name": "find"}]}}),
        )
    });
    let text = r#"a", "admin": true, "b": "{{ n }} \"#;
    let scenario = format!(
        "target: {{url: '{}', body: {{q: 'Q: {{{{ input }}}}', n: '{{{{ m }}}}'}}, output: /r/say, tool_calls: /r/steps}}
inputs: [{{input: '{text}', vars: {{m: [1]}}}}]\ncontracts: [{{contains: 'Q: a\"'}}, {{tool_used: find}}]",
        server.url
    );
    Bench::published(&[], &scenario)
        .run(json!({}))
        .has("verdict", "green");
    assert_eq!(
        server.requests()[0].body,
        json!({"q": format!("Q: {text}"), "n": [1]})
    );
}

#[test]
fn each_failure_of_a_target_has_its_own_remedy() {
    for (status, keys, remedy) in [
        ("401 No", "", "target.headers"),
        ("404 No", "", "Check `target.url`"),
        ("503 No", "max_retries: 0", "server's log"),
        ("200 OK", "output: /absent", "Correct that pointer"),
        ("200 OK", "body: '{{ typo }}'", "no variable `typo`"),
        ("200 OK", "output: r.say", "not a JSON pointer"),
        ("200 OK", "system: Be brief", "needs a model's `protocol`"),
    ] {
        let server = Mock::new(move |_, _| (status, json!({"a": 1})));
        let scenario = format!(
            "target: {{url: '{}', {keys}}}\ninputs: [{{input: a}}]\ncontracts: [{{contains: a}}]",
            server.url
        );
        let bench = Bench::published(&[], &scenario);
        let refusal = bench
            .client
            .refused("run_scenario", json!({}), "scenario-not-ready");
        refusal.says(remedy).never_says("pass_env");
    }
}

#[test]
fn a_python_generator_may_be_async_and_may_give_chunks() {
    let code = "
def plain(text): yield from ('ye', 's')
async def later(text):
    for part in ('ye', 's'): yield part
async def chunks(text):
    call = {'index': 0, 'function': {'name': 'refund', 'arguments': '{}'}}
    yield {'choices': [{'delta': {'content': 'yes', 'tool_calls': [call]}, 'finish_reason': 'stop'}]}
";
    for (function, verdict) in [("plain", "green"), ("later", "green"), ("chunks", "red")] {
        let scenario = format!(
            "target: {{python: 'agent:{function}'}}\ninputs: [{{input: a}}]
contracts: [{{equals: 'yes'}}, {{type: must_not, tool_used: refund}}]"
        );
        let bench = Bench::new(Project::new(&[("agent.py", code)]), &scenario);
        bench.act("publish");
        bench
            .run(json!({}))
            .has("verdict", verdict)
            .never_says("must equal");
    }
}
