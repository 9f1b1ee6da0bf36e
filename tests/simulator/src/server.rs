//! The simulator on a loopback port, for real processes.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::task::{JoinHandle, JoinSet};

use crate::lambda::runtime_api::{self, RuntimeApi};
use crate::{Seed, Simulator};

/// Serves until it is dropped.
pub struct Server {
    address: SocketAddr,
    simulator: Simulator,
    runtime: Arc<RuntimeApi>,
    task: JoinHandle<()>,
}

impl Simulator {
    /// Serves on a free port of 127.0.0.1. Response URLs point there from now on.
    pub async fn serve(&self) -> Server {
        self.serve_on(0).await.expect("a loopback port is free")
    }

    pub async fn serve_on(&self, port: u16) -> io::Result<Server> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let (address, runtime) = (listener.local_addr()?, RuntimeApi::new());
        self.lock().inbox.origin = format!("http://{address}");
        let task = tokio::spawn(accept(listener, self.clone(), runtime.clone()));
        Ok(Server { address, simulator: self.clone(), runtime, task })
    }
}

impl Server {
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The variables that point an AWS client here, with dummy credentials.
    pub fn aws_environment(&self) -> Vec<(&'static str, String)> {
        vec![
            ("AWS_ENDPOINT_URL", self.url()),
            ("AWS_REGION", self.simulator.params().region),
            ("AWS_ACCESS_KEY_ID", "test".into()),
            ("AWS_SECRET_ACCESS_KEY", "test".into()),
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
        ]
    }

    /// Makes the function whichever processes poll the runtime API, and returns their variables.
    pub fn play_lambda_runtime(&self) -> Vec<(&'static str, String)> {
        self.runtime.become_function(&self.simulator);
        let mut environment = self.aws_environment();
        environment.extend([
            ("AWS_LAMBDA_RUNTIME_API", self.address.to_string()),
            ("AWS_LAMBDA_FUNCTION_NAME", crate::FUNCTION_NAME.into()),
            ("AWS_LAMBDA_FUNCTION_VERSION", "$LATEST".into()),
            ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "128".into()),
        ]);
        environment
    }

    /// What processes have posted to `init/error`.
    pub fn init_errors(&self) -> Vec<String> {
        self.runtime.init_errors()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn accept(listener: TcpListener, simulator: Simulator, runtime: Arc<RuntimeApi>) {
    // Dropping the set closes the connections.
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        // Without it a reply can wait 40 ms for an acknowledgement, which only slows things down.
        stream.set_nodelay(true).ok();
        let (simulator, runtime) = (simulator.clone(), runtime.clone());
        let service =
            hyper::service::service_fn(move |request| route(simulator.clone(), runtime.clone(), request));
        connections.spawn(
            hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service),
        );
        while connections.try_join_next().is_some() {}
    }
}

async fn route(
    simulator: Simulator,
    runtime: Arc<RuntimeApi>,
    request: http::Request<Incoming>,
) -> io::Result<http::Response<String>> {
    let (head, body) = request.into_parts();
    let request = http::Request::from_parts(head, body.collect().await.map_err(io::Error::other)?.to_bytes());
    if request.uri().path().starts_with(runtime_api::PREFIX) {
        Ok(runtime.handle(request).await)
    } else if request.uri().path().starts_with("/_simulator/") {
        Ok(control(&simulator, &request))
    } else {
        simulator.handle(runtime.caller(), request).await
    }
}

fn control(simulator: &Simulator, request: &http::Request<Bytes>) -> http::Response<String> {
    let (status, body) = match (request.method().as_str(), request.uri().path()) {
        ("GET", "/_simulator/state") => {
            let mut state = simulator.with(|world| world.to_json());
            state["calls"] = json!(simulator.calls());
            state["violations"] = json!(simulator.violations());
            (200, state)
        }
        ("POST", "/_simulator/seed") => match serde_json::from_slice::<Seed>(request.body()) {
            Ok(seed) => {
                simulator.with(|world| world.load(seed));
                (200, json!({}))
            }
            Err(error) => (400, json!({ "message": error.to_string() })),
        },
        _ => (
            404,
            json!({ "message": "The control paths are GET /_simulator/state and POST /_simulator/seed." }),
        ),
    };
    let reply = http::Response::builder().status(status).header("content-type", "application/json");
    reply.body(body.to_string()).expect("the status is valid")
}
