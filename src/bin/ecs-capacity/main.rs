//! The command for operators.

use std::process::ExitCode;

use clap::Parser;
use cluster_capacity_providers::cli::{self, Arguments};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    cli::run(Arguments::parse()).await
}
