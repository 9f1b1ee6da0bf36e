//! Serves a seeded world on a loopback port, in real time, until it is stopped.

use std::process::ExitCode;

use simulator::{Params, Seed, Simulator, Switches};

const USAGE: &str = "usage: simulator [--port PORT] [--seed-file FILE] [--account ID] [--region NAME]";

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let Err(message) = run().await;
    eprintln!("{message}");
    ExitCode::from(2)
}

async fn run() -> Result<std::convert::Infallible, String> {
    let (mut port, mut seed, mut params) = (0, Seed::default(), Params::quick());
    let mut arguments = std::env::args().skip(1);
    while let Some(option) = arguments.next() {
        let value = arguments.next().ok_or(USAGE)?;
        match option.as_str() {
            "--port" => port = value.parse().map_err(|_| format!("{value} is not a port"))?,
            "--seed-file" => seed = read_seed(&value).map_err(|error| format!("{value}: {error}"))?,
            "--account" => params.account = value,
            "--region" => params.region = value,
            _ => return Err(USAGE.into()),
        }
    }
    let simulator = Simulator::configured(0, params, Switches::default());
    simulator.with(|world| world.load(seed));
    let server = simulator.serve_on(port).await.map_err(|error| format!("port {port}: {error}"))?;
    println!("{}", server.url());
    std::future::pending().await
}

fn read_seed(path: &str) -> std::io::Result<Seed> {
    Ok(serde_json::from_slice(&std::fs::read(path)?)?)
}
