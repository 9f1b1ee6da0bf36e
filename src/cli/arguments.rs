//! The command line, and its help.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueHint};

const OVERVIEW: &str = "\
It only reads: no command changes anything.

Examples:
  ecs-capacity status web
  ecs-capacity status web --watch
  ecs-capacity preview-delete web --stack web-capacity
  ecs-capacity preview update.json --json

Exit codes:
  0  would succeed, or the status was shown
  1  would be refused
  2  could not tell, because of an error
  3  could not tell, because it depends on tasks that may or may not end";

const STATUS_EXAMPLES: &str = "\
Examples:
  ecs-capacity status web --profile production --region eu-west-1
  ecs-capacity status web --watch
  ecs-capacity status web --json | jq -r '.obstacles[].next_step'";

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
  ecs-capacity preview-delete web --stack team &&
    aws cloudformation delete-stack --stack-name team";

const PREVIEW_EXAMPLES: &str = "\
Examples:
  ecs-capacity preview update.json
  jq '.ResourceProperties.Adopt = true' create.json | ecs-capacity preview -";

const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  source <(ecs-capacity completions bash)
  ecs-capacity completions fish | source";

/// See who owns an ECS cluster's capacity providers, and what a request would do
#[derive(Debug, Parser)]
#[command(name = "ecs-capacity", version, after_help = OVERVIEW)]
pub struct Arguments {
    #[command(subcommand)]
    pub(super) command: Command,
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
        /// Follow a drain until it ends, and then show the status
        #[arg(long)]
        watch: bool,
    },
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
        /// The cluster's name or ARN, or the ARN of a Batch compute environment
        cluster: String,
        /// The stack's name or id
        #[arg(long, value_name = "NAME")]
        stack: String,
    },
    /// Show what a Create, Update or Delete request would do
    #[command(after_help = PREVIEW_EXAMPLES)]
    Preview {
        /// A file with CloudFormation's request, or - for standard input
        #[arg(value_name = "EVENT.json", value_hint = ValueHint::FilePath)]
        event: PathBuf,
    },
    /// Print a completion script for a shell
    #[command(after_help = COMPLETIONS_EXAMPLES)]
    Completions { shell: clap_complete::Shell },
}
