use serde_json::{Value, json};

use super::{Pointers, Reply, read_reply};

fn read(reply: &str) -> Result<Reply, String> {
    read_reply(reply, &Pointers::default(), false)
}

/// The text, each call, and a `?` if there may be others.
fn gist(reply: &Reply) -> String {
    let calls = reply
        .calls
        .iter()
        .map(|call| format!(" {}", call.tool.in_words()));
    reply.text.clone() + &String::from_iter(calls) + if reply.hides_tools { " ?" } else { "" }
}

fn events(events: &[Value]) -> String {
    events
        .iter()
        .map(|event| format!("event: e\r\ndata: {event}\r\n\r\n"))
        .collect()
}

const REFUNDED: &str = r#"Done. refund({"id":1})"#;

#[test]
fn each_common_envelope_shows_its_text_its_calls_and_its_tokens() {
    let function = json!({"id": "c", "function": {"name": "refund", "arguments": "{\"id\":1}"}});
    let message = json!({"role": "assistant", "content": "Done.", "tool_calls": [function]});
    let usage = json!({"input_tokens": 10, "output_tokens": 7});
    let graph = json!({"messages": [
        {"type": "ai", "content": "", "tool_calls": [{"name": "earlier"}]},
        {"type": "human", "content": "Refund me"},
        {"type": "ai", "content": "", "tool_calls": [{"name": "refund", "args": {"id": 1}}]},
        {"type": "tool", "content": "ok"},
        {"type": "ai", "content": "Done.", "usage_metadata": usage},
    ]});
    for reply in [
        json!({"choices": [{"message": message}], "usage": {"total_tokens": 17}}),
        json!({"object": "response", "usage": usage, "error": null, "output": [
            {"type": "reasoning", "summary": []},
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]},
            {"type": "function_call", "name": "refund", "arguments": "{\"id\":1}"},
        ]}),
        json!({"type": "message", "role": "assistant", "usage": usage, "content": [
            {"type": "thinking", "thinking": "Hm."},
            {"type": "text", "text": "Done."},
            {"type": "tool_use", "name": "refund", "input": {"id": 1}},
        ]}),
        json!({"usageMetadata": {"totalTokenCount": 17}, "candidates": [{"content": {"parts": [
            {"text": "Done."}, {"functionCall": {"name": "refund", "args": {"id": 1}}},
        ]}}]}),
        json!({"message": message, "usage": usage}),
        json!({"output": graph}),
        graph,
    ] {
        for text in [reply.to_string(), format!("starting\n{reply:#}")] {
            let read = read(&text).unwrap();
            assert_eq!(
                (gist(&read).as_str(), read.tokens),
                (REFUNDED, Some(17)),
                "{text}"
            );
        }
    }
}

#[test]
fn a_stream_is_put_together_and_one_that_breaks_off_is_no_answer() {
    let chunk =
        |delta: Value, end: Value| json!({"choices": [{"delta": delta, "finish_reason": end}]});
    let call = |part: Value| chunk(json!({"tool_calls": [part]}), Value::Null);
    let block = |kind: &str, key: &str, value: Value| json!({"type": kind, key: value});
    let streams = [
        vec![
            chunk(json!({"content": "Do"}), Value::Null),
            chunk(json!({"content": "ne."}), Value::Null),
            call(
                json!({"index": 0, "id": "c", "function": {"name": "refund", "arguments": "{\"id"}}),
            ),
            call(json!({"index": 0, "function": {"arguments": "\":1}"}})),
            chunk(json!({}), "tool_calls".into()),
        ],
        vec![
            block(
                "message_start",
                "message",
                json!({"role": "assistant", "content": []}),
            ),
            block(
                "content_block_start",
                "content_block",
                json!({"type": "text", "text": ""}),
            ),
            block("content_block_delta", "delta", json!({"text": "Done."})),
            block(
                "content_block_start",
                "content_block",
                json!({"type": "tool_use", "name": "refund", "input": {}}),
            ),
            block(
                "content_block_delta",
                "delta",
                json!({"partial_json": "{\"id\":1}"}),
            ),
            json!({"type": "message_stop"}),
        ],
        vec![
            block(
                "response.output_item.done",
                "item",
                json!({"role": "assistant", "content": "Done."}),
            ),
            block(
                "response.output_item.done",
                "item",
                json!({"type": "function_call", "name": "refund", "arguments": "{\"id\":1}"}),
            ),
            block("response.completed", "response", json!({"output": []})),
        ],
    ];
    for stream in streams {
        assert_eq!(gist(&read(&events(&stream)).unwrap()), REFUNDED);
        let lines = Vec::from_iter(stream.iter().map(Value::to_string)).join("\n");
        assert_eq!(gist(&read(&lines).unwrap()), REFUNDED);
        let broken = read(&events(&stream[..stream.len() - 1])).unwrap_err();
        assert!(broken.contains("broke off"), "{broken}");
    }
}

#[test]
fn langchains_chunks_are_joined_alone_or_with_their_node() {
    let chunk = |id: &str, text: &str, calls: Value| json!({"type": "AIMessageChunk", "id": id, "content": text, "tool_calls": [{"name": ""}], "tool_call_chunks": calls});
    let text = |text: &str| json!({"type": "AIMessageChunk", "id": "b", "content": text});
    let chunks = [
        chunk(
            "a",
            "",
            json!([{"name": "refund", "args": "{\"id", "index": 0}]),
        ),
        chunk(
            "a",
            "",
            json!([{"name": null, "args": "\":1}", "index": 0}]),
        ),
        json!({"type": "tool", "content": "ok"}),
        text("Do"),
        text("ne."),
    ];
    let paired = chunks
        .clone()
        .map(|chunk| json!([chunk, {"langgraph_node": "agent"}]));
    for stream in [chunks, paired] {
        assert_eq!(gist(&read(&events(&stream)).unwrap()), REFUNDED);
    }
}

#[test]
fn only_a_known_shape_shows_that_no_tool_was_called() {
    for (reply, expected) in [
        ("Done.", "Done."),
        ("17", "17"),
        ("data: none", "data: none"),
        ("data: Do\n\ndata: ne.\n\n", "Done."),
        (r#"{"output": {"ok":true}}"#, r#"{"ok":true}"#),
        (
            r#"{"choices":["a"],"messages":["b"]}"#,
            r#"{"choices":["a"],"messages":["b"]} ?"#,
        ),
        (
            r#"{"output": "Done.", "intermediate_steps": [["refund"]]}"#,
            "Done. ?",
        ),
        (
            "{\"tool_calls\": [\"refund\"]}\nlog\n{\"output\": \"Done.\"}",
            "Done. refund()",
        ),
    ] {
        assert_eq!(gist(&read(reply).unwrap()), expected);
    }
}

#[test]
fn pointers_find_the_answer_and_one_that_finds_nothing_proves_nothing() {
    let read = |reply: &str, calls: Option<&str>| {
        let pointers = Pointers {
            output: Some("/r/say".to_owned()),
            tool_calls: calls.map(str::to_owned),
        };
        read_reply(reply, &pointers, false).map(|read| gist(&read))
    };
    let reply = r#"{"r": {"say": "Done.", "steps": [{"tool": "refund", "args": {"id":1}}]}}"#;
    assert_eq!(read(reply, Some("/r/steps")).unwrap(), REFUNDED);
    assert_eq!(read(reply, Some("/r/stpes")).unwrap(), "Done. ?");
    assert_eq!(read(reply, None).unwrap(), "Done. ?");
    let parts = "{\"r\": {\"say\": \"Do\"}}\n{\"r\": {\"say\": \"ne.\", \"steps\": []}}";
    assert_eq!(read(parts, Some("/r/steps")).unwrap(), "Done.");
    assert!(
        read(r#"{"say": "Done."}"#, None)
            .unwrap_err()
            .contains("nothing at /r/say")
    );
}

#[test]
fn a_task_of_a2a_is_an_answer_once_it_has_ended_or_asks_for_more() {
    let task = |state: &str| {
        let status = json!({"state": state, "message": {"parts": [{"text": "Which?"}]}});
        let task = json!({"id": "t", "contextId": "c", "status": status, "artifacts": [{"parts": [{"text": "Done."}]}]});
        read(&json!({"jsonrpc": "2.0", "result": {"task": task}}).to_string())
    };
    let ended = task("TASK_STATE_COMPLETED").unwrap();
    assert_eq!((gist(&ended), ended.task_id), ("Done. ?".to_owned(), None));
    let asking = task("input-required").unwrap();
    assert_eq!(
        (gist(&asking), asking.task_id),
        ("Which? ?".to_owned(), Some("t".to_owned()))
    );
    assert!(task("failed").is_err() && task("working").is_err());
}

#[test]
fn an_error_body_is_no_answer_whatever_else_it_holds() {
    for (reply, is_an_answer) in [
        (r#"{"error": "busy", "status": 500}"#, false),
        (
            r#"{"type": "error", "error": {"message": "Overloaded"}}"#,
            false,
        ),
        (r#"{"data": null, "errors": [{"message": "busy"}]}"#, false),
        (r#"{"answer": "yes", "error": null, "errors": []}"#, true),
        (r#"{"output": {"error": "the form lacks a name"}}"#, true),
    ] {
        assert_eq!(read(reply).is_ok(), is_an_answer, "{reply}");
    }
}
