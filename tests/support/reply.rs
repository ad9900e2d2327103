//! What the scripted server says.

use serde_json::{Value, json};

use super::Request;

/// A model's turn, or with `body` set, any HTTP response.
#[derive(Clone, Debug)]
pub struct Reply {
    pub text: String,
    /// Names, and arguments as text.
    pub calls: Vec<(String, String)>,
    pub finish: Option<&'static str>,
    /// `None` sends no usage. A reply always costs 10 output tokens.
    pub input_tokens: Option<u64>,
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Option<Vec<u8>>,
    /// Never answer.
    pub stalls: bool,
}

pub fn say(text: &str) -> Reply {
    Reply {
        text: text.into(),
        calls: Vec::new(),
        finish: None,
        input_tokens: Some(100),
        status: 200,
        headers: Vec::new(),
        body: None,
        stalls: false,
    }
}

/// Parallel calls. A JSON string stands for raw argument text.
pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Reply {
    let as_text = |arguments: Value| arguments.as_str().map_or_else(|| arguments.to_string(), String::from);
    Reply {
        calls: calls.into_iter().map(|(name, arguments)| (name.into(), as_text(arguments))).collect(),
        ..say("")
    }
}

pub fn call(name: &str, arguments: Value) -> Reply {
    calls([(name, arguments)])
}

pub fn sh(line: &str) -> Reply {
    call("execute_cmd", json!({"cmd": line}))
}

pub fn page(content_type: &str, body: impl Into<Vec<u8>>) -> Reply {
    Reply { body: Some(body.into()), ..say("") }.header("Content-Type", content_type)
}

/// An API error, with `error` as its error object.
pub fn fail(status: u16, error: Value) -> Reply {
    Reply { status, ..page("application/json", json!({"error": error}).to_string()) }
}

impl Reply {
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// The reply as an HTTP response to `request`.
    pub(super) fn rendered(self, request: &Request) -> Self {
        if self.body.is_some() {
            return self;
        }
        let body = self
            .chat_events(request.number)
            .iter()
            .map(|event| format!("data: {event}\n\n"))
            .collect::<String>();
        Self { body: Some((body + "data: [DONE]\n\n").into()), ..self }
            .header("Content-Type", "text/event-stream")
    }

    fn chat_events(&self, turn: usize) -> Vec<Value> {
        let choice = |delta: Value, finish: Option<&str>| json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]});
        let (first, second) = self.text.split_at(self.text.floor_char_boundary(self.text.len() / 2));
        let mut events = vec![
            choice(json!({"role": "assistant", "content": first}), None),
            choice(json!({"content": second}), None),
        ];
        for (index, (name, arguments)) in self.calls.iter().enumerate() {
            let function = json!({"name": name, "arguments": arguments});
            let call = json!({"index": index, "id": format!("call_{turn}_{index}"), "type": "function", "function": function});
            events.push(choice(json!({"tool_calls": [call]}), None));
        }
        events.push(choice(
            json!({}),
            self.finish.or(Some(if self.calls.is_empty() { "stop" } else { "tool_calls" })),
        ));
        events.extend(
            self.input_tokens.map(
                |input| json!({"choices": [], "usage": {"prompt_tokens": input, "completion_tokens": 10}}),
            ),
        );
        events
    }
}
