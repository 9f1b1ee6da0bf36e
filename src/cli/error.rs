//! Why the command has no answer. Each is one line that names the cause.

use crate::model::fault::{Fault, FaultKind};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no Region is set: give --region, set AWS_REGION, or add one to the profile")]
    NoRegion,
    #[error("no AWS credentials were found: give --profile, set AWS_PROFILE, or run `aws configure`")]
    NoCredentials,
    #[error("profile {0} does not exist, or has no credentials: run `aws configure --profile {0}`")]
    EmptyProfile(String),
    #[error("could not get AWS credentials: {0}")]
    Credentials(String),
    #[error("could not set up HTTPS: {0}")]
    Transport(String),
    #[error("no answer from {place}: check the Region, the endpoint and the network ({fault})")]
    Unreachable { place: String, fault: Fault },
    #[error("AWS denied a call: check the credentials, and that they allow {} ({})", action(.0), .0)]
    Denied(Fault),
    #[error(transparent)]
    Call(Fault),

    #[error("{0}")]
    InvalidCluster(String),
    #[error("{arn} is not in {configured}: give --region {wanted}")]
    OtherRegion { arn: String, wanted: String, configured: String },
    #[error("{what} was not found in {region}: check the name, the Region and the account")]
    NotFound { what: String, region: String },
    #[error("Batch compute environment {0} has no cluster yet")]
    NoClusterYet(String),
    #[error("stack {stack} holds nothing on cluster {cluster} (stacks that do: {holders})")]
    NothingHeld { stack: String, cluster: String, holders: String },
    #[error("more than one stack named {0} has claims here: give --stack the stack's id")]
    AmbiguousStack(String),

    #[error("a change set's name needs its stack: give --stack, or the change set's ARN")]
    ChangeSetWithoutStack,
    #[error("the change set of stack {stack} can't be executed: it is {defect}")]
    UnusableChangeSet { stack: String, defect: String },
    #[error("the change set's template for stack {0} could not be parsed")]
    UnreadableTemplate(String),

    #[error("drain asks before it acts, and there is no terminal: add --yes, or --dry-run to see the plan")]
    NoTerminal,
    #[error("{0} is not an Auto Scaling capacity provider, and only those can be drained")]
    NotDrainable(String),
    #[error(
        "group {group} has no host in cluster {cluster}, and no provider attached to it: check both names"
    )]
    NotOfCluster { group: String, cluster: String },
    #[error("could not listen for Ctrl-C: {0}")]
    Signals(std::io::Error),

    #[error("{file}: {problem}")]
    Event { file: String, problem: String },
    #[error("could not write the output: {0}")]
    Output(#[from] std::io::Error),
}

impl Error {
    pub fn of_call(fault: Fault) -> Self {
        if fault.kind == FaultKind::Denied { Self::Denied(fault) } else { Self::Call(fault) }
    }
}

/// An error with its causes, which is where the SDK says what went wrong.
pub fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |cause| cause.source());
    let text = causes.map(ToString::to_string).collect::<Vec<_>>().join(": ");
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The IAM action that a call needs. AWS's own message doesn't always name it.
fn action(Fault { operation, .. }: &Fault) -> String {
    let has = |words: &[&str]| words.iter().any(|word| operation.contains(word));
    let service = match () {
        _ if has(&["Stack", "ChangeSet", "Template"]) => "cloudformation",
        _ if has(&["ComputeEnvironments"]) => "batch",
        _ if has(&["AutoScaling", "WarmPool", "Processes", "Tags", "InstanceProtection", "Lifecycle"]) => {
            "autoscaling"
        }
        _ => "ecs",
    };
    format!("{service}:{operation}")
}
