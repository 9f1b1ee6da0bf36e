//! The command line, and its help.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueHint};

/// The most that `DrainTimeout` can be.
const MAX_DRAIN_SECONDS: i64 = crate::custom_resource::request::MAX_SERVICE_TIMEOUT as i64;

const OVERVIEW: &str = "\
Only `drain` writes. The other commands change nothing.

Examples:
  ecs-capacity status web
  ecs-capacity drain web --all --terminate
  ecs-capacity check
  ecs-capacity preview-delete --stack web-capacity
  ecs-capacity preview --stack web-capacity --change-set next --json

Exit codes:
  0  succeeded, would succeed, or found no drift
  1  failed, would be refused, or found drift
  2  could not tell, because of an error
  3  could not tell, because it depends on tasks that may or may not end";

const STATUS_EXAMPLES: &str = "\
Examples:
  ecs-capacity status web --profile production --region eu-west-1
  ecs-capacity status web --watch
  ecs-capacity status web --json | jq -r '.obstacles[].next_step'";

const DRAIN_EXAMPLES: &str = "\
Ctrl-C or a failure puts the fleet back. After a kill, the same command goes on,
and --undo puts the fleet back.

Examples:
  ecs-capacity drain web --all --terminate --dry-run
  ecs-capacity drain web --provider blue --timeout 600 --stop-tasks
  ecs-capacity drain web --group web-hosts --terminate --yes
  ecs-capacity drain web --all --undo

Exit codes:
  0    done, or with --dry-run, would succeed
  1    refused, declined or failed
  2    an error before any change
  3    with --dry-run, depends on tasks that may or may not end
  130  interrupted";

const CHECK_EXAMPLES: &str = "\
Examples:
  ecs-capacity check
  ecs-capacity check web jobs --json | jq -r '.findings[].mend'

Exit codes:
  0  no drift
  1  drift
  2  could not tell";

const PREVIEW_DELETE_EXAMPLES: &str = "\
Example:
  ecs-capacity preview-delete --stack team &&
    aws cloudformation delete-stack --stack-name team";

const PREVIEW_EXAMPLES: &str = "\
Examples:
  ecs-capacity preview --stack team --change-set next --deny-warnings &&
    aws cloudformation execute-change-set --stack-name team --change-set-name next
  ecs-capacity preview update.json
  jq '.ResourceProperties.Adopt = true' create.json | ecs-capacity preview -";

const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  source <(ecs-capacity completions bash)
  ecs-capacity completions fish | source";

/// Inspect, preview, check and drain an ECS cluster's capacity providers
#[derive(Debug, Parser)]
#[command(name = "ecs-capacity", version, after_help = OVERVIEW)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Print JSON instead of text
    #[arg(long, global = true)]
    pub(super) json: bool,
    #[command(flatten)]
    pub(super) aws: AwsOptions,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "AWS options")]
pub struct AwsOptions {
    /// The Region, instead of the environment's or the profile's
    #[arg(long, global = true)]
    pub region: Option<String>,
    /// A profile from the AWS configuration files
    #[arg(long, global = true)]
    pub profile: Option<String>,
    /// Send calls to this URL instead of AWS's endpoints
    #[arg(long, global = true, value_name = "URL", value_hint = ValueHint::Url)]
    pub endpoint_url: Option<String>,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Show providers, owners, drains, and what blocks deleting the cluster
    #[command(after_help = STATUS_EXAMPLES)]
    Status {
        /// The cluster's name or ARN, or the ARN of a Batch compute environment
        cluster: String,
        /// Follow a drain until it ends, and then show the status. Exits with 1 if it has failed
        #[arg(long)]
        watch: bool,
    },
    /// Empty hosts without stopping a task, so that a cluster, provider or group can be deleted
    #[command(after_help = DRAIN_EXAMPLES)]
    Drain(DrainOptions),
    /// Compare every claim with what is there, and find what was left half done
    #[command(after_help = CHECK_EXAMPLES)]
    Check {
        /// Names or ARNs. With none, every cluster of the account and Region is checked
        #[arg(value_name = "CLUSTER")]
        clusters: Vec<String>,
    },
    /// Show what deleting a stack would drain, terminate, detach or refuse
    #[command(after_help = PREVIEW_DELETE_EXAMPLES)]
    PreviewDelete {
        /// Show only what the stack has in this cluster
        cluster: Option<String>,
        /// The stack's name or id. Its nested stacks are included
        #[arg(long, value_name = "NAME")]
        stack: String,
        /// Exit with 1 if there is a warning
        #[arg(long)]
        deny_warnings: bool,
    },
    /// Show what a change set, or one Create, Update or Delete request, would do
    #[command(after_help = PREVIEW_EXAMPLES)]
    Preview {
        /// A file with CloudFormation's request, or - for standard input
        #[arg(value_name = "EVENT.json", value_hint = ValueHint::FilePath)]
        #[arg(required_unless_present = "change_set", conflicts_with_all = ["stack", "change_set"])]
        event: Option<PathBuf>,
        /// The change set's stack, by name or id
        #[arg(long, value_name = "NAME", requires = "change_set")]
        stack: Option<String>,
        /// A change set that has not been executed. Its ARN needs no --stack
        #[arg(long, value_name = "NAME")]
        change_set: Option<String>,
        /// Exit with 1 if there is a warning
        #[arg(long)]
        deny_warnings: bool,
    },
    /// Print a completion script for a shell
    #[command(after_help = COMPLETIONS_EXAMPLES)]
    Completions { shell: clap_complete::Shell },
}

#[derive(Debug, Args)]
pub struct DrainOptions {
    /// The cluster's name or ARN, or the ARN of a Batch compute environment
    pub cluster: String,
    #[command(flatten)]
    pub fleets: Fleets,
    /// Once the hosts are empty, terminate them, set their group to size 0 and detach its provider
    #[arg(long)]
    pub terminate: bool,
    /// How long tasks get to finish or move [default: about 55 minutes]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(..=MAX_DRAIN_SECONDS))]
    pub timeout: Option<u32>,
    /// At the timeout, stop the tasks that are left instead of failing
    #[arg(long)]
    pub stop_tasks: bool,
    /// Put the fleet back as a drain found it. The drain's other options are ignored
    #[arg(long)]
    pub undo: bool,
    /// Only show the plan
    #[arg(long)]
    pub dry_run: bool,
    /// Don't ask. Required without a terminal
    #[arg(long, short)]
    pub yes: bool,
}

#[derive(Debug, Args)]
#[group(required = true, multiple = false)]
pub struct Fleets {
    /// Every Auto Scaling group that is attached to the cluster, or has hosts in it
    #[arg(long)]
    pub all: bool,
    /// Capacity providers, by name or ARN. They may have been detached or deleted
    #[arg(long, value_name = "NAME", num_args = 1..)]
    pub provider: Vec<String>,
    /// Auto Scaling groups, by name or ARN
    #[arg(long, value_name = "NAME", num_args = 1..)]
    pub group: Vec<String>,
}
