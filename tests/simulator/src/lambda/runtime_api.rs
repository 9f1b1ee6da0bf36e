//! The Lambda runtime API, through which a real `bootstrap` process receives invocations (Lambda guide).

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use bytes::Bytes;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use crate::{Caller, Invocation, Simulator};

pub(crate) const PREFIX: &str = "/2018-06-01/runtime/";

const VERBATIM: &str = "verbatim JSON:";

/// Stands for JSON that a `Value` can't hold, such as `1e999`. A real process receives `json` as it is.
pub fn verbatim(json: &str) -> Value {
    format!("{VERBATIM}{json}").into()
}

fn payload(value: &Value) -> String {
    match value {
        Value::Object(members) => {
            let member = |(name, value): (&String, _)| format!("{}:{}", Value::from(&**name), payload(value));
            format!("{{{}}}", members.iter().map(member).collect::<Vec<_>>().join(","))
        }
        Value::Array(items) => format!("[{}]", items.iter().map(payload).collect::<Vec<_>>().join(",")),
        Value::String(text) if text.starts_with(VERBATIM) => text[VERBATIM.len()..].to_owned(),
        plain => plain.to_string(),
    }
}

type Finish = oneshot::Sender<Result<(), String>>;

pub(crate) struct RuntimeApi {
    enqueue: mpsc::UnboundedSender<(Invocation, Finish)>,
    queue: tokio::sync::Mutex<mpsc::UnboundedReceiver<(Invocation, Finish)>>,
    /// What processes are working on, by the id that they were given.
    running: Mutex<BTreeMap<String, (Caller, Finish)>>,
    init_errors: Mutex<Vec<String>>,
}

impl RuntimeApi {
    pub fn new() -> Arc<Self> {
        let (enqueue, queue) = mpsc::unbounded_channel();
        Arc::new(Self {
            enqueue,
            queue: queue.into(),
            running: Mutex::default(),
            init_errors: Mutex::default(),
        })
    }

    /// From now on, invocations wait for a process to ask for them.
    pub fn become_function(&self, simulator: &Simulator) {
        let enqueue = self.enqueue.clone();
        simulator.register_function(move |invocation| {
            let (finish, finished) = oneshot::channel();
            // With the server gone, `finish` is dropped and the invocation fails below.
            enqueue.send((invocation, finish)).ok();
            async { finished.await.unwrap_or_else(|_| Err("the runtime API has stopped".into())) }
        });
    }

    /// A call on the port says nothing of its origin, so it is attributed only when there is no doubt.
    pub fn caller(&self) -> Caller {
        let mut running = self.running.lock().expect("nothing panics under this lock");
        running.retain(|_, (_, finish)| !finish.is_closed());
        let only = running.values().next().filter(|_| running.len() == 1);
        only.map(|(caller, _)| caller.clone()).unwrap_or_default()
    }

    pub fn init_errors(&self) -> Vec<String> {
        self.init_errors.lock().expect("nothing panics under this lock").clone()
    }

    pub async fn handle(&self, request: http::Request<Bytes>) -> http::Response<String> {
        let path: Vec<_> = request.uri().path().trim_start_matches(PREFIX).split('/').collect();
        let body = String::from_utf8_lossy(request.body()).into_owned();
        let status = match path[..] {
            ["invocation", "next"] => return self.next().await,
            ["invocation", id, "response"] => self.finish(id, Ok(())),
            ["invocation", id, "error"] => self.finish(id, Err(body)),
            ["init", "error"] => {
                self.init_errors.lock().expect("nothing panics under this lock").push(body);
                202
            }
            _ => 404,
        };
        http::Response::builder().status(status).body(String::new()).expect("the status is valid")
    }

    async fn next(&self) -> http::Response<String> {
        let mut queue = self.queue.lock().await;
        let (invocation, finish) = loop {
            let (invocation, finish) = queue.recv().await.expect("the sender lives as long as the queue");
            // It may have timed out while it waited.
            if !finish.is_closed() {
                break (invocation, finish);
            }
        };
        let caller = invocation.connector.caller;
        // Duplicates share Lambda's id, and may run side by side.
        let id = format!("{}-{}", invocation.request_id, caller.invocation.unwrap_or_default());
        let deadline = invocation.deadline.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        self.running.lock().expect("nothing panics under this lock").insert(id.clone(), (caller, finish));
        http::Response::builder()
            .header("content-type", "application/json")
            .header("lambda-runtime-aws-request-id", id)
            .header("lambda-runtime-deadline-ms", deadline.as_millis().to_string())
            .header("lambda-runtime-invoked-function-arn", invocation.function_arn)
            .header("lambda-runtime-trace-id", "Root=1-00000000-000000000000000000000000;Sampled=0")
            .body(payload(&invocation.event))
            .expect("the headers are valid")
    }

    fn finish(&self, id: &str, result: Result<(), String>) -> u16 {
        if let Some((_, finish)) = self.running.lock().expect("nothing panics under this lock").remove(id) {
            // Nobody listens after a timeout.
            finish.send(result).ok();
        }
        202
    }
}
