//! The command's way to AWS, and the errors that a person gets when it fails.

use aws_config::SdkConfig;
use aws_smithy_runtime_api::client::http::SharedHttpConnector;
use futures_util::FutureExt;
use serde_json::json;

use super::error::Error;
use crate::aws::Aws;
use crate::clock::Clock;
use crate::custom_resource::properties;
use crate::model::fault::{Fault, FaultKind};
use crate::model::schedule::LONGEST_CALL;
use crate::model::snapshot::{Need, Snapshot};
use crate::model::spec::ClusterRef;
use crate::model::stacks::Stack;
use crate::stored::id::name_in;

pub struct Observer {
    pub(super) aws: Aws,
    pub(super) clock: Clock,
    pub(super) endpoint_url: Option<String>,
    pub(super) region: String,
}

impl Observer {
    pub fn new(config: SdkConfig, http: SharedHttpConnector, clock: Clock) -> Result<Self, Error> {
        let region = config.region().ok_or(Error::NoRegion)?.to_string();
        let aws = Aws::new(&config, http, clock, LONGEST_CALL);
        Ok(Self { aws, clock, endpoint_url: config.endpoint_url().map(str::to_owned), region })
    }

    /// For a command that reads once, and then ends.
    pub fn brief(mut self) -> Self {
        self.aws.take_larger_share();
        self
    }

    pub(super) async fn read(&mut self, need: Need, world: &mut Snapshot) -> Result<(), Error> {
        self.try_read(need, world).await.map_err(|fault| self.explain(fault))
    }

    pub(super) async fn try_read(&mut self, need: Need, world: &mut Snapshot) -> Result<(), Fault> {
        self.aws.read(need, world).boxed().await
    }

    /// Reads whatever `question` needs, until it has an answer.
    pub(super) async fn ask<T>(
        &mut self,
        world: &mut Snapshot,
        question: impl Fn(&Snapshot) -> Result<T, Need>,
    ) -> Result<T, Error> {
        loop {
            match question(world) {
                Ok(answer) => return Ok(answer),
                Err(need) => self.read(need, world).await?,
            }
        }
    }

    /// By name or by id.
    pub(super) async fn stack(&mut self, name: &str, world: &mut Snapshot) -> Result<Option<Stack>, Error> {
        let stack = self.ask(world, |world| Ok(world.stacks.stack(name)?.cloned())).await?;
        world.stacks.descriptions.extend(stack.iter().map(|it| (it.id.clone(), Some(it.clone()))));
        Ok(stack)
    }

    /// The name of the existing cluster that the user's `text` means.
    pub(super) async fn find_cluster(&mut self, text: &str, world: &mut Snapshot) -> Result<String, Error> {
        let text = text.trim();
        let parsed = properties::providers(&json!({ "Cluster": text }), "");
        let reference = parsed.target.ok_or_else(|| Error::InvalidCluster(parsed.problems.join("; ")))?;
        self.require_region_of(text)?;
        let name = match reference {
            ClusterRef::Name(name) => name,
            ClusterRef::Batch(arn) => {
                let environment = self.ask(world, |world| Ok(world.environment(&arn)?.cloned())).await?;
                environment
                    .ok_or_else(|| self.not_found(format!("Batch compute environment {}", name_in(&arn))))?
                    .cluster
                    .ok_or_else(|| Error::NoClusterYet(name_in(&arn).to_owned()))?
            }
        };
        let arn = self.ask(world, |world| Ok(world.cluster(&name)?.map(|it| it.tagged.arn.clone()))).await?;
        match arn {
            None => Err(self.not_found(format!("cluster {name}"))),
            // Clusters are read by name, and this account may have one of the same name.
            Some(arn) if text.contains(":cluster/") && arn != text => Err(self.not_found(text.to_owned())),
            Some(_) => Ok(name),
        }
    }

    /// Anything but an ARN passes.
    pub(super) fn require_region_of(&self, arn: &str) -> Result<(), Error> {
        match arn.split(':').nth(3) {
            Some(wanted) if wanted != self.region => Err(Error::OtherRegion {
                arn: arn.to_owned(),
                wanted: wanted.to_owned(),
                configured: self.region.clone(),
            }),
            _ => Ok(()),
        }
    }

    pub(super) fn not_found(&self, what: String) -> Error {
        Error::NotFound { what, region: self.region.clone() }
    }

    pub(super) fn explain(&self, fault: Fault) -> Error {
        match fault.kind {
            FaultKind::Transient | FaultKind::TimedOut => {
                let region = || format!("AWS in Region {}", self.region);
                Error::Unreachable { place: self.endpoint_url.clone().unwrap_or_else(region), fault }
            }
            _ => Error::of_call(fault),
        }
    }
}
