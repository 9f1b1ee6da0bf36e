//! `ecs-capacity`. It reads through the function's observer and asks the function's planner, so it
//! makes no decision of its own. Only `drain` writes.

mod arguments;
mod cache;
pub mod check;
mod connect;
pub mod drain;
mod error;
mod event;
mod holdings;
mod observer;
mod output;
pub mod preview;
mod progress;
pub mod status;
mod survey;

use std::process::ExitCode;

use clap::CommandFactory;
use futures_util::FutureExt;

use self::arguments::AwsOptions;
pub use self::arguments::{Arguments, Command};
use self::cache::Cache;
use self::connect::connect;
use self::drain::Ending;
use self::error::Error;
pub use self::observer::Observer;
use self::preview::{Preview, Prospect};
use self::progress::reading;
use self::status::Watched;

/// Also for what would be refused, and for drift.
const FAILED: u8 = 1;
/// Also what `clap` exits with on a usage error.
const ERROR: u8 = 2;
const COULD_NOT_TELL: u8 = 3;
/// What a shell gives for SIGINT.
const INTERRUPTED: u8 = 130;

pub async fn run(arguments: Arguments) -> ExitCode {
    execute(arguments).await.unwrap_or_else(|error| {
        eprintln!("error: {}", output::printable(&error.to_string()));
        ExitCode::from(ERROR)
    })
}

async fn execute(Arguments { command, aws, json }: Arguments) -> Result<ExitCode, Error> {
    let (preview, deny_warnings) = match command {
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "ecs-capacity", &mut script);
            output::write(&script)?;
            return Ok(ExitCode::SUCCESS);
        }
        Command::Status { cluster, watch } => {
            let mut observer = connect(&aws, watch).await?;
            let Watched { status, has_failed } = match watch {
                true => status::watch(&mut observer, &cluster).boxed_local().await?,
                false => Watched {
                    status: Some(reading(status::read(&mut observer, &cluster)).await?),
                    has_failed: false,
                },
            };
            if let Some(status) = status {
                output::show(&status, json)?;
            }
            return Ok(if has_failed { ExitCode::from(FAILED) } else { ExitCode::SUCCESS });
        }
        Command::Drain(options) => {
            drain::require_consent(&options)?;
            let report = drain::run(connect(&aws, !options.dry_run).await?, &options, json).await?;
            if json {
                output::show_json(&report)?
            } else {
                output::show(&report.conclusion, false)?
            }
            return Ok(match report.conclusion.ending {
                Ending::Planned => exit_code(report.plan.forecast.verdict),
                Ending::Done => ExitCode::SUCCESS,
                Ending::Refused | Ending::Declined | Ending::Failed => ExitCode::from(FAILED),
                Ending::Interrupted => ExitCode::from(INTERRUPTED),
            });
        }
        Command::Check { clusters } => {
            let report = reading(check::run(&mut connect(&aws, false).await?, &clusters)).await?;
            output::show(&report, json)?;
            return Ok(if report.findings.is_empty() { ExitCode::SUCCESS } else { ExitCode::from(FAILED) });
        }
        Command::PreviewDelete { cluster, stack, deny_warnings } => {
            let foresee =
                async |it: &mut _| preview::of_stack_delete(it, cluster.as_deref(), stack.trim()).await;
            (reading(with_cache(&aws, foresee)).await?, deny_warnings)
        }
        Command::Preview { event: Some(event), deny_warnings, .. } => {
            let request = event::read(&event)?;
            (
                reading(with_cache(&aws, async |it| preview::of_request(it, request).await)).await?,
                deny_warnings,
            )
        }
        Command::Preview { event: None, stack, change_set, deny_warnings } => {
            let (stack, name) =
                (stack.as_deref().map(str::trim), change_set.as_deref().unwrap_or_default().trim());
            if stack.is_none() && !name.starts_with("arn:") {
                return Err(Error::ChangeSetWithoutStack);
            }
            (
                reading(with_cache(&aws, async |it| preview::of_change_set(it, stack, name).await)).await?,
                deny_warnings,
            )
        }
    };
    output::show(&preview, json)?;
    Ok(if deny_warnings && !preview.warnings.is_empty() {
        ExitCode::from(FAILED)
    } else {
        exit_code(preview.verdict)
    })
}

async fn with_cache(
    options: &AwsOptions,
    foresee: impl AsyncFnOnce(&mut Observer) -> Result<Preview, Error>,
) -> Result<Preview, Error> {
    let mut observer = connect(options, false).await?;
    let cache = Cache::load(&mut observer);
    let preview = foresee(&mut observer).await;
    cache.and_then(|cache| cache.save(&observer));
    preview
}

fn exit_code(prospect: Prospect) -> ExitCode {
    match prospect {
        Prospect::WouldSucceed => ExitCode::SUCCESS,
        Prospect::WouldBeRefused => ExitCode::from(FAILED),
        Prospect::CouldNotTell => ExitCode::from(COULD_NOT_TELL),
    }
}
