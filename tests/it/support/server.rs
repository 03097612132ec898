//! A model server on loopback that answers from a script.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

/// How long anything may take before a test gives up on it.
pub const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct Request {
    /// `phase#index`
    pub agent: String,
    /// How many requests this agent sent before.
    pub turn: usize,
    /// The request line and the headers, in lower case.
    pub head: String,
    pub body: Value,
    pub arrived: Instant,
    pub answered: Option<Instant>,
}

#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub status: u16,
    pub headers: String,
    pub body: String,
    /// The reply is held until this agent has sent a request, or this name is released.
    pub until: Option<String>,
    /// It is also held until this many requests have been under way at once.
    pub peak: usize,
    pub delay: Duration,
    pub ending: Ending,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Ending {
    #[default]
    Whole,
    Cut,
    Silent,
}

impl Reply {
    pub fn events(events: impl IntoIterator<Item = Value>) -> Self {
        let event = |data: Value| match data["type"].as_str() {
            Some(name) => format!("event: {name}\ndata: {data}\n\n"),
            None => format!("data: {data}\n\n"),
        };
        let body = events.into_iter().map(event).collect();
        Self { status: 200, headers: "content-type: text/event-stream\r\n".into(), body, ..Self::default() }
    }

    /// A Chat Completions stream.
    pub fn chat(deltas: impl IntoIterator<Item = Value>, finish: &str) -> Self {
        let chunk = |choices: Value, usage: Value| json!({"id": "r", "model": "m", "choices": choices, "usage": usage});
        let deltas = deltas.into_iter().map(|delta| json!({"index": 0, "delta": delta}));
        let choices = deltas.chain([json!({"index": 0, "delta": {}, "finish_reason": finish})]);
        let usage = json!({"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15});
        let mut reply =
            Self::events(choices.map(|it| chunk(json!([it]), Value::Null)).chain([chunk(json!([]), usage)]));
        reply.body += "data: [DONE]\n\n";
        reply
    }

    /// Each call is a tool's name and the text of its arguments.
    pub fn calls(calls: &[(&str, &str)], finish: &str) -> Self {
        let deltas = calls.iter().enumerate().flat_map(|(index, (name, arguments))| {
            let (first, second) = arguments.split_at(arguments.floor_char_boundary(arguments.len() / 2));
            let id = format!("call_{}", fastrand::u64(..));
            let opening =
                json!({"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": first}});
            [opening, json!({"index": index, "function": {"arguments": second}})].map(|it| json!({"tool_calls": [it]}))
        });
        Self::chat(deltas, finish)
    }

    pub fn call(tool: &str, arguments: Value) -> Self {
        Self::calls(&[(tool, &arguments.to_string())], "tool_calls")
    }

    pub fn submit(result: Value) -> Self {
        Self::call("structured_output", result)
    }
}

#[derive(Default)]
pub struct Log {
    pub requests: Vec<Request>,
    pub turns: HashMap<String, usize>,
    in_flight: usize,
    pub peak: usize,
    pub is_off: bool,
}

pub struct Server {
    pub url: String,
    shared: Arc<Shared>,
}

struct Shared {
    script: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    log: Mutex<Log>,
    changed: Condvar,
}

impl Server {
    pub fn start(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let shared = Arc::new(Shared { script: Box::new(script), log: Mutex::default(), changed: Condvar::new() });
        let server = Self { url, shared: shared.clone() };
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = shared.clone();
                thread::spawn(move || shared.serve(&stream));
            }
        });
        server
    }

    pub fn release(&self, name: &str) {
        self.log().turns.insert(name.to_owned(), 0);
        self.shared.changed.notify_all();
    }

    pub fn log(&self) -> MutexGuard<'_, Log> {
        self.shared.log.lock().unwrap()
    }
}

impl Shared {
    fn serve(&self, mut stream: &TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut reader = BufReader::new(stream);
        while let Some((head, body)) = read_request(&mut reader)? {
            let Reply { status, headers, body, ending, .. } = self.answer(head, &body);
            let head = format!("HTTP/1.1 {status} Scripted\r\ncontent-length: {}\r\n{headers}\r\n", body.len());
            let sent = if ending == Ending::Whole { body.len() } else { body.len() / 2 };
            stream.write_all(&[head.as_bytes(), &body.as_bytes()[..sent]].concat())?;
            if ending == Ending::Cut {
                break;
            }
        }
        Ok(())
    }

    fn answer(&self, head: String, body: &str) -> Reply {
        let agent = body.split("agent=\\\"").nth(1).and_then(|rest| rest.split('\\').next()).unwrap_or_default();
        let body = serde_json::from_str(body).unwrap_or_default();
        let mut log = self.log.lock().unwrap();
        let turns = log.turns.entry(agent.to_owned()).or_default();
        let request =
            Request { agent: agent.to_owned(), turn: *turns, head, body, arrived: Instant::now(), answered: None };
        *turns += 1;
        let (reply, arrived) = ((self.script)(&request), request.arrived);
        if !log.is_off {
            log.requests.push(request);
        }
        log.in_flight += 1;
        log.peak = log.peak.max(log.in_flight);
        self.changed.notify_all();

        let is_held = |log: &mut Log| {
            log.peak < reply.peak || reply.until.as_ref().is_some_and(|agent| !log.turns.contains_key(agent))
        };
        let is_overdue = self.changed.wait_timeout_while(log, PATIENCE, is_held).unwrap().1.timed_out();
        thread::sleep(reply.delay);
        let mut log = self.log.lock().unwrap();
        log.in_flight -= 1;
        log.requests
            .iter_mut()
            .rev()
            .filter(|it| it.arrived == arrived)
            .take(1)
            .for_each(|it| it.answered = Some(Instant::now()));
        // Otherwise a test that holds a reply would pass, only later, without what it waits for.
        if is_overdue {
            let body = json!({"error": {"message": "the held reply was never released"}}).to_string();
            return Reply { status: 400, body, ..Reply::default() };
        }
        reply
    }
}

fn read_request(reader: &mut BufReader<&TcpStream>) -> io::Result<Option<(String, String)>> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if reader.read_line(&mut head)? == 0 {
            return Ok(None);
        }
    }
    let head = head.to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap_or(0);
    let mut body = String::new();
    reader.take(length).read_to_string(&mut body)?;
    Ok(Some((head, body)))
}
