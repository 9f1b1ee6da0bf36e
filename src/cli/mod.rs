//! `ecs-capacity`. It reads through the function's observer and asks the function's planner, so it
//! makes no decision of its own. It never writes.

mod arguments;
pub mod check;
mod connect;
mod error;
mod event;
mod holdings;
mod observer;
mod output;
mod preview;
pub mod status;
mod survey;

use std::process::ExitCode;

use clap::CommandFactory;

pub use self::arguments::Arguments;
use self::arguments::Command;
use self::connect::connect;
use self::error::Error;
pub use self::observer::Observer;
use self::preview::Verdict;

const WOULD_BE_REFUSED: u8 = 1;
const DRIFT: u8 = 1;
/// Also what `clap` exits with on a usage error.
const ERROR: u8 = 2;
const COULD_NOT_TELL: u8 = 3;

pub async fn run(arguments: Arguments) -> ExitCode {
    execute(arguments).await.unwrap_or_else(|error| {
        eprintln!("error: {}", output::printable(&error.to_string()));
        ExitCode::from(ERROR)
    })
}

async fn execute(Arguments { command, aws, json }: Arguments) -> Result<ExitCode, Error> {
    let preview = match command {
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "ecs-capacity", &mut script);
            output::write(&script)?;
            return Ok(ExitCode::SUCCESS);
        }
        Command::Status { cluster, watch } => {
            let mut observer = connect(&aws, watch).await?;
            let status = match watch {
                true => status::watch(&mut observer, &cluster).await?,
                false => Some(status::read(&mut observer, &cluster).await?),
            };
            if let Some(status) = status {
                output::show(&status, json)?;
            }
            return Ok(ExitCode::SUCCESS);
        }
        Command::Check { clusters } => {
            let report = check::run(&mut connect(&aws, false).await?, &clusters).await?;
            output::show(&report, json)?;
            return Ok(if report.findings.is_empty() { ExitCode::SUCCESS } else { ExitCode::from(DRIFT) });
        }
        Command::PreviewDelete { cluster, stack } => {
            preview::of_stack_delete(&mut connect(&aws, false).await?, &cluster, stack.trim()).await?
        }
        Command::Preview { event } => {
            let request = event::read(&event)?;
            preview::of_request(&mut connect(&aws, false).await?, request).await?
        }
    };
    output::show(&preview, json)?;
    Ok(match preview.verdict {
        Verdict::WouldSucceed => ExitCode::SUCCESS,
        Verdict::WouldBeRefused => ExitCode::from(WOULD_BE_REFUSED),
        Verdict::CouldNotTell => ExitCode::from(COULD_NOT_TELL),
    })
}
