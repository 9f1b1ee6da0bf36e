//! What deleting a stack would do, with the stacks nested in it.

use serde_json::Value;

use super::deployment::Deployment;
use super::dry_run::DryRun;
use super::remains::Teardown;
use super::report::Preview;
use super::teardown::clusters_of;
use super::{claims_only, warnings};
use crate::cli::error::Error;
use crate::cli::observer::Observer;
use crate::model::snapshot::Snapshot;
use crate::model::stacks::Status;
use crate::plan::Premise;
use crate::stored::id::stack_name;

/// `stack` is a name or an id. A `cluster` limits the preview to what the stack has there.
pub async fn of_stack_delete(
    observer: &mut Observer,
    cluster: Option<&str>,
    stack: &str,
) -> Result<Preview, Error> {
    observer.require_region_of(stack)?;
    let mut world = Snapshot::default();
    let cluster = match cluster {
        Some(text) => Some(observer.find_cluster(text, &mut world).await?),
        None => None,
    };
    let deployment =
        match observer.stack(stack, &mut world).await?.filter(|it| it.status != Status::DeleteComplete) {
            Some(top) => Some(Deployment::read(observer, top, &mut world).await?),
            None => None,
        };
    let (deployment, clusters) = match (deployment, cluster) {
        (Some(deployment), None) => (deployment.clone(), clusters_of(&deployment)),
        (Some(deployment), Some(cluster)) if clusters_of(&deployment).contains(&cluster) => {
            (deployment, [cluster].into())
        }
        (_, Some(cluster)) => return claims_only::preview(observer, &cluster, stack, world).await,
        (None, None) => return Err(observer.not_found(format!("stack {stack}"))),
    };

    let (mut preview, mut going) = (Preview::default(), Vec::new());
    for resource in deployment.resources() {
        let (name, is_ours) = (resource.name(), resource.kind().is_some());
        match deployment.retains(&resource, 0) {
            Some(true) if is_ours => {
                preview.warnings.push(format!("a DeletionPolicy retains {name}, so it gets no Delete"))
            }
            Some(true) => {}
            None if resource.is_followed() => {
                preview.unknowns.push(format!(
                    "the DeletionPolicy of {name} can't be resolved: this preview shows it deleted"
                ));
                going.push(resource);
            }
            Some(false) | None => going.push(resource),
        }
    }
    preview.warnings.extend(going.iter().filter_map(warnings::force_deleter));
    let top = &deployment.stack;
    if top.parent.is_some() {
        preview.assumptions.push(format!(
            "this nested stack is deleted alone, and its root {} stays",
            stack_name(&top.root)
        ));
    }
    let (mut run, premise) = (DryRun::new(observer, world), Premise::StackDeleted(top.id.clone()));
    Teardown { deployment: &deployment, going: &going }
        .play(&clusters, &premise, |_| Value::Null, &mut run, &mut preview)
        .await?;
    Ok(preview.finish(run.assumptions()))
}
