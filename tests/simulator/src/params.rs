//! How long things take and how fast they may be called. Every duration is an assumption.

use std::collections::BTreeMap;
use std::time::Duration;

/// A token bucket that limits calls in one account and Region.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate {
    pub burst: f64,
    pub refill_per_second: f64,
}

/// The groups of operations that share a [`Rate`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub enum Bucket {
    ClusterModify,
    ClusterRead,
    ProviderModify,
    ProviderRead,
    Tagging,
    ClusterResourceModify,
    ClusterResourceRead,
    ServiceModify,
    ServiceRead,
    TaskDefinitionRead,
    TaskProtection,
    AutoScaling,
    StackRead,
}

#[derive(Clone, Debug)]
pub struct Params {
    /// A round trip. The call applies halfway through it.
    pub call_latency: Duration,
    /// From `PutClusterCapacityProviders` until the attachments are no longer updating.
    pub attachment_settling: Duration,
    /// From `UpdateCapacityProvider` until the new values read back.
    pub provider_update: Duration,
    /// From launch until `InService`.
    pub instance_launch: Duration,
    /// From `InService` until the agent registers.
    pub instance_registration: Duration,
    /// From the last lifecycle hook until the instance has left its group.
    pub instance_termination: Duration,
    /// How long a load balancer takes to let go of a terminating instance (ASG guide).
    pub deregistration_delay: Duration,
    /// From one round of a group's health checks to the next.
    pub health_check: Duration,
    pub task_start: Duration,
    /// From desired status `STOPPED` until last status `STOPPED`, unless the task has its own time.
    pub task_stop: Duration,
    /// How long a group or the service scheduler takes to notice a change.
    pub reaction: Duration,
    /// How long managed scaling takes to notice a change.
    pub managed_scale_out: Duration,
    /// Fifteen one-minute data points (ECS guide).
    pub managed_scale_in: Duration,
    /// How long a deployment may lack capacity before its circuit breaker trips.
    pub placement_timeout: Duration,
    pub function_timeout: Duration,
    /// The waits before the second and third attempt of a failed invocation (Lambda guide).
    pub function_retries: Vec<Duration>,
    /// The longest chain of invocations that loop detection allows (Lambda guide).
    pub loop_limit: u32,
    /// How long CloudFormation takes over one of its own resources, and how often it polls one.
    pub stack_step: Duration,
    /// The pause between CloudFormation's three attempts to delete a resource in cleanup.
    pub cleanup_retry: Duration,
    /// A bucket that is missing here has no limit.
    pub rates: BTreeMap<Bucket, Rate>,
    /// Start from the machine's clock instead of 2027-01-01, for clients in other processes.
    pub wall_clock: bool,
    pub partition: String,
    pub region: String,
    pub account: String,
}

impl Default for Params {
    fn default() -> Self {
        let seconds = Duration::from_secs;
        // ECS guide, "Request throttling". Auto Scaling publishes no figures, so its row is a guess.
        let rates = [
            (Bucket::ClusterModify, 20.0, 1.0),
            (Bucket::ClusterRead, 50.0, 20.0),
            (Bucket::ProviderModify, 10.0, 1.0),
            (Bucket::ProviderRead, 50.0, 20.0),
            (Bucket::Tagging, 20.0, 10.0),
            (Bucket::ClusterResourceModify, 100.0, 40.0),
            (Bucket::ClusterResourceRead, 100.0, 20.0),
            (Bucket::ServiceModify, 50.0, 5.0),
            (Bucket::ServiceRead, 100.0, 20.0),
            (Bucket::TaskDefinitionRead, 50.0, 20.0),
            (Bucket::TaskProtection, 200.0, 80.0),
            (Bucket::AutoScaling, 40.0, 10.0),
            // aws-sam-cli#2671 reports 5 calls a second. The burst is a guess.
            (Bucket::StackRead, 20.0, 5.0),
        ];
        Self {
            call_latency: Duration::from_millis(30),
            attachment_settling: seconds(10),
            provider_update: seconds(5),
            instance_launch: seconds(30),
            instance_registration: seconds(30),
            instance_termination: seconds(60),
            deregistration_delay: seconds(300),
            health_check: seconds(60),
            task_start: seconds(10),
            task_stop: seconds(30),
            reaction: seconds(1),
            managed_scale_out: seconds(60),
            managed_scale_in: seconds(15 * 60),
            placement_timeout: seconds(30 * 60),
            function_timeout: seconds(900),
            function_retries: vec![seconds(60), seconds(120)],
            loop_limit: 16,
            stack_step: seconds(1),
            cleanup_retry: seconds(180),
            rates: rates
                .into_iter()
                .map(|(bucket, burst, refill_per_second)| (bucket, Rate { burst, refill_per_second }))
                .collect(),
            wall_clock: false,
            partition: "aws".into(),
            region: "us-east-1".into(),
            account: "123456789012".into(),
        }
    }
}

impl Params {
    /// Sub-second times on the machine's clock, for tests that run real processes.
    pub fn quick() -> Self {
        let millis = Duration::from_millis;
        Self {
            call_latency: Duration::ZERO,
            attachment_settling: millis(200),
            provider_update: millis(100),
            instance_launch: millis(100),
            instance_registration: millis(100),
            instance_termination: millis(200),
            task_start: millis(50),
            task_stop: millis(100),
            reaction: millis(20),
            managed_scale_out: millis(200),
            function_retries: vec![millis(200), millis(400)],
            stack_step: millis(20),
            cleanup_retry: millis(200),
            wall_clock: true,
            ..Self::default()
        }
    }

    /// The ARN of an ECS resource, such as `ecs_arn("cluster", "web")`.
    pub fn ecs_arn(&self, kind: &str, name: &str) -> String {
        self.arn("ecs", &format!("{kind}/{name}"))
    }

    pub fn group_arn(&self, name: &str) -> String {
        let id = "5f1b3c9e-0000-4000-8000-000000000000";
        self.arn("autoscaling", &format!("autoScalingGroup:{id}:autoScalingGroupName/{name}"))
    }

    pub fn function_arn(&self) -> String {
        self.arn("lambda", &format!("function:{}", crate::FUNCTION_NAME))
    }

    pub fn arn(&self, service: &str, resource: &str) -> String {
        format!("arn:{}:{service}:{}:{}:{resource}", self.partition, self.region, self.account)
    }
}
