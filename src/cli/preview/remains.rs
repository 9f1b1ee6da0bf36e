//! What would stop CloudFormation's own handlers, once every request of ours has been answered.

use std::collections::BTreeSet;

use super::deployment::{ASSOCIATION, CLUSTER, Deployment, GROUP, PROVIDER, Resource};
use super::dry_run::DryRun;
use super::report::Prospect;
use super::teardown::clusters_of;
use super::warnings::is_force_deleter;
use crate::check::quoted;
use crate::cli::error::Error;
use crate::cli::output::{Obstacle, abridged};
use crate::cli::survey::Survey;
use crate::model::action::count;
use crate::model::resources::{Group, Lifecycle};
use crate::model::snapshot::Snapshot;
use crate::model::spec::ClusterRef;
use crate::plan::drain::fleet::TERMINATE;

/// The resources that CloudFormation would delete.
pub struct Teardown<'a> {
    pub deployment: &'a Deployment,
    pub going: &'a [Resource<'a>],
}

type Found = Vec<(Prospect, Obstacle)>;

fn certain(kind: &'static str, message: String, next_step: String) -> (Prospect, Obstacle) {
    (Prospect::WouldBeRefused, Obstacle { kind, message, next_step })
}

impl<'a> Teardown<'a> {
    fn of_type(&self, resource_type: &'static str) -> impl Iterator<Item = (&'a str, &'a Resource<'a>)> {
        let matching = self.going.iter().filter(move |it| it.resource_type() == resource_type);
        matching.filter_map(|it| Some((it.physical_id()?, it)))
    }

    /// `clusters` are those that the deployment has something in, or only the one that was asked about.
    pub async fn obstacles(&self, clusters: &BTreeSet<String>, run: &mut DryRun<'_>) -> Result<Found, Error> {
        let (mut found, mut homes) = (Vec::new(), Vec::new());
        let goes = |resource_type| self.of_type(resource_type).next().is_some();
        let names = || self.of_type(GROUP).map(|(name, _)| name);
        let groups =
            run.ask(|world| Ok(Vec::from_iter(world.groups(names())?.into_values().cloned()))).await?;
        for name in clusters.iter().filter(|_| goes(CLUSTER) || goes(PROVIDER) || goes(GROUP)) {
            run.enter(&ClusterRef::Name(name.clone())).await?;
            let look = |world: &Snapshot| {
                let Some(cluster) = world.cluster(name)? else { return Ok(Default::default()) };
                let survey = Survey::of(cluster, &BTreeSet::new(), world)?;
                let ids: BTreeSet<_> = survey.hosts.iter().map(|host| &host.instance_id).collect();
                let served =
                    groups.iter().filter(|group| group.members.iter().any(|it| ids.contains(&it.id)));
                let served = Vec::from_iter(served.map(|group| (group.name(), name.as_str())));
                Ok(([self.of_providers(&survey), self.of_cluster(&survey, &groups)], served))
            };
            let (here, served): ([Found; 2], _) = run.ask(look).await?;
            found.extend(here.into_iter().flatten());
            homes.extend(served);
        }
        let is_whole = *clusters == clusters_of(self.deployment);
        for group in &groups {
            let home = homes.iter().find(|(name, _)| *name == group.name()).map(|(_, cluster)| *cluster);
            found.extend(home.or(is_whole.then_some("CLUSTER")).and_then(|home| of_group(group, home)));
        }
        // Nothing says which group such a helper ends, or when.
        if self.going.iter().any(is_force_deleter) {
            let of_instances =
                found.iter_mut().filter(|(_, it)| ["protected-instances", "instances"].contains(&it.kind));
            of_instances.for_each(|(prospect, _)| *prospect = Prospect::CouldNotTell);
        }
        Ok(found)
    }

    fn of_providers(&self, survey: &Survey) -> Found {
        let cluster = survey.cluster.name();
        let going_cluster = self.of_type(CLUSTER).find(|(name, _)| *name == cluster).map(|(_, it)| it);
        let has_association = self.of_type(ASSOCIATION).next().is_some();
        let mut found = Vec::new();
        for (name, provider) in self.of_type(PROVIDER).filter(|(name, _)| survey.cluster.has(name)) {
            let users = abridged(survey.services.values().filter(|it| it.uses(name)).map(|it| it.name()));
            let is_detached_first = has_association
                || going_cluster.is_some_and(|it| self.deployment.depends(it, provider))
                || survey.providers.get(name).is_some_and(|it| it.group.is_none());
            if !users.is_empty() {
                let message = format!("provider {name} is used by services that stay: {}", users.join(", "));
                found.push(certain(
                    "services",
                    message,
                    "move them to another provider, or delete them".to_owned(),
                ));
            } else if !is_detached_first {
                let message = format!("provider {name} would still be attached to cluster {cluster}");
                let mend = format!(
                    "if one of our resources holds it, set OnDelete: Auto and deploy; otherwise run `ecs-capacity \
                     drain {cluster} --provider {name} --terminate`"
                );
                let (certainty, obstacle) = certain("attached-provider", message, mend);
                // Deleting the cluster detaches it too, if that happens to come first.
                found.push((
                    if going_cluster.is_some() { Prospect::CouldNotTell } else { certainty },
                    obstacle,
                ));
            }
        }
        found
    }

    fn of_cluster(&self, survey: &Survey, groups: &[Group]) -> Found {
        let Some((name, cluster)) = self.of_type(CLUSTER).find(|(name, _)| *name == survey.cluster.name())
        else {
            return Vec::new();
        };
        let mut found = Vec::new();
        let services =
            abridged(survey.services.values().filter(|it| !it.is_being_deleted).map(|it| it.name()));
        if !services.is_empty() {
            let message = format!("cluster {name} would still have services: {}", services.join(", "));
            found.push(certain("services", message, "delete them first".to_owned()));
        }
        let members = |is_counted: &dyn Fn(&Resource) -> bool| -> BTreeSet<_> {
            let counted =
                |group: &&Group| self.of_type(GROUP).any(|(id, it)| id == group.name() && is_counted(it));
            groups.iter().filter(counted).flat_map(|group| &group.members).map(|member| &member.id).collect()
        };
        let (going, going_first) =
            (members(&|_| true), members(&|group| self.deployment.depends(group, cluster)));
        // A Managed Instances provider takes its hosts with it.
        let is_managed = |provider: &String| {
            self.of_type(PROVIDER).any(|(id, _)| id == provider)
                && survey.providers.get(provider.as_str()).is_some_and(|it| it.group.is_none())
        };
        let left = survey.hosts.iter().filter(|host| {
            !(host.is_connected && going_first.contains(&host.instance_id)
                || host.provider.as_ref().is_some_and(is_managed))
        });
        let (racing, staying): (Vec<_>, Vec<_>) =
            left.partition(|host| host.is_connected && going.contains(&host.instance_id));
        let drain = format!(
            "run `ecs-capacity drain {name} --all --terminate` first; `ecs-capacity status {name}` has more"
        );
        if !staying.is_empty() {
            let message =
                format!("cluster {name} would still have {}", count(staying.len(), "registered instance"));
            found.push(certain("instances", message, drain));
        } else if !racing.is_empty() {
            let hosts = count(racing.len(), "registered instance");
            let message =
                format!("cluster {name} may still have {hosts}, because their group doesn't depend on it");
            found.push((Prospect::CouldNotTell, Obstacle { kind: "instances", message, next_step: drain }));
        }
        found
    }
}

/// CloudFormation sets a group's sizes to 0, and waits for its instances to go.
fn of_group(group: &Group, cluster: &str) -> Option<(Prospect, Obstacle)> {
    let name = group.name();
    if group.is_undeletable {
        let mend = "turn that off, or give the group DeletionPolicy: Retain".to_owned();
        return Some(certain("deletion-protection", format!("group {name} has deletion protection"), mend));
    }
    let stuck = group.members.iter().filter(|member| match member.state {
        Lifecycle::InService => member.is_protected || group.suspended.contains(TERMINATE),
        state => matches!(state, Lifecycle::Standby | Lifecycle::Retained),
    });
    let stuck = Some(stuck.count()).filter(|stuck| *stuck > 0)?;
    let message = format!(
        "group {name} would keep {}, because of scale-in protection, Standby or a suspended Terminate",
        count(stuck, "instance")
    );
    let mend = format!("run `ecs-capacity drain {cluster} --group {} --terminate` first", quoted(name));
    Some(certain("protected-instances", message, mend))
}
