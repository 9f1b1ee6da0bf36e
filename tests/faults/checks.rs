//! What a history must leave true, beyond the simulator's own invariants. Each check gives its breaches.

use std::collections::BTreeSet;
use std::time::Duration;

use simulator::*;

use crate::design::{CLUSTER, Design, LOAN, steered_service, tuned_provider};
use crate::support;

/// After a deploy or a rollback, the stack's things are as its template says, and in service.
pub fn in_place(sim: &Simulator, design: &Design, outcome: &Outcome) -> Vec<String> {
    let (cluster, mut breaches) = (sim.cluster(CLUSTER), Vec::new());
    let mut expect =
        |is_true: bool, what: String| breaches.extend((!is_true).then(|| format!("{}: {what}", design.team)));
    for name in &design.fleets {
        let group = sim.group(name);
        expect(cluster.has(name), format!("{name} is not attached"));
        // A roll raises the desired capacity of a group that is made empty, and nothing else.
        let (min, desired, max) = design.sizes(name);
        let desired = if design.made_empty.contains(name) { group.sizes().1.max(1) } else { desired };
        expect(
            group.sizes() == (min, desired, max) && group.suspended.is_empty(),
            format!("group {name} is {group:?}"),
        );
        let is_draining =
            |host: &Instance| host.status == Status::Draining && host.lifecycle == Lifecycle::InService;
        expect(!sim.instances_of(name).iter().any(is_draining), format!("group {name} is draining"));
    }
    for name in design.borrowed.iter().filter(|name| name.starts_with("FARGATE")) {
        expect(cluster.has(name), format!("{name} is not attached"));
    }
    // What a failed cleanup left is reported by its FAILED, and is no untrue SUCCESS.
    if outcome.events.iter().any(|event| event.action == "Delete" && !event.succeeded) {
        return breaches;
    }
    let items = |weight| strategy(&[(&design.fleets[0], weight, 0)]);
    let is_adopted = |request: &SentRequest| {
        let properties = &request.event["ResourceProperties"];
        properties["Adopt"] == "true" && request.event["StackId"] != sim.stack_id(&design.team)
    };
    if let Some(weight) = design.default_weight.filter(|_| !sim.requests().iter().any(is_adopted)) {
        expect(
            cluster.default_strategy == items(weight),
            format!("the default is {:?}", cluster.default_strategy),
        );
    }
    let capacity = sim.provider(&tuned_provider(&design.team)).settings.target_capacity;
    expect(capacity == design.target_capacity.unwrap_or(75), format!("the target capacity is {capacity}"));
    if let Some(weight) = design.steered_weight {
        let service = sim.service(CLUSTER, &steered_service(&design.team));
        expect(service.strategy() == items(weight), format!("the service is on {:?}", service.strategy()));
    }
    breaches
}

pub fn answered_in_time(sim: &Simulator, since: Duration) -> Vec<String> {
    let is_late =
        |request: &SentRequest| request.answers().first().is_none_or(|answer| answer.took > request.timeout);
    let late = sim.requests().into_iter().filter(|request| request.sent_at >= since && is_late(request));
    late.map(|request| format!("no answer in time to {}", request.event)).collect()
}

/// The cluster before any stack came.
pub struct Found {
    providers: BTreeSet<String>,
    default_strategy: Vec<StrategyItem>,
    loan: Vec<String>,
    teams: Vec<(String, ProviderSettings, Vec<StrategyItem>)>,
}

impl Found {
    pub fn read(sim: &Simulator, teams: &[String]) -> Self {
        let cluster = sim.cluster(CLUSTER);
        let team = |team: &String| {
            let service = sim.service(CLUSTER, &steered_service(team));
            (team.clone(), sim.provider(&tuned_provider(team)).settings, service.strategy().to_vec())
        };
        let is_alive = |name: &&String| sim.provider(name).status == Status::Active;
        let serving = sim.instances_of(LOAN).into_iter().filter(|host| host.status == Status::Active);
        Self {
            providers: cluster.providers.iter().filter(is_alive).cloned().collect(),
            default_strategy: cluster.default_strategy,
            loan: serving.map(|host| host.id).collect(),
            teams: teams.iter().map(team).collect(),
        }
    }

    /// Once every stack has gone, all is as it was. What one stack adopted from another that then
    /// left first has no owner to go back to, and stays as the adopter found it.
    pub fn differences(
        &self,
        sim: &Simulator,
        has_adopter: bool,
        undeleted_groups: &[String],
    ) -> Vec<String> {
        let teams: Vec<_> = self.teams.iter().map(|(team, ..)| team.clone()).collect();
        let mut now = Self::read(sim, &teams);
        if has_adopter {
            now.providers.remove(crate::design::SPARE);
        }
        // A stack's default names only its own providers, which have left with it.
        let is_default_right =
            now.default_strategy == self.default_strategy || has_adopter && now.default_strategy.is_empty();
        // Two requests can each see the other's Fargate provider as there before them.
        now.providers.retain(|name| !name.starts_with("FARGATE"));
        let suspended: Vec<_> = sim.with(|world| {
            let groups = world
                .all_groups()
                .filter(|group| world.has_group(&group.name) && !group.suspended.is_empty());
            groups.map(|group| group.name.clone()).collect()
        });
        // An intent whose writer was killed has expired, and the next writer removes it.
        let mut tags = support::leftover_tags(sim);
        tags.retain(|(_, key)| !key.starts_with("capacity-providers:intent:"));
        // A group takes no changes while it is being deleted, so it keeps its record if that then fails.
        let is_record =
            |key: &str| ["capacity-providers:drain", "capacity-providers:deadline"].contains(&key);
        tags.retain(|(on, key)| !is_record(key) || !undeleted_groups.contains(on));
        [
            (now.providers != self.providers).then(|| format!("the providers are {:?}", now.providers)),
            (!is_default_right).then(|| format!("the default is {:?}", now.default_strategy)),
            (now.loan != self.loan).then(|| format!("the adopted group's hosts are {:?}", now.loan)),
            (now.teams != self.teams).then(|| format!("settings and services are {:?}", now.teams)),
            (!suspended.is_empty()).then(|| format!("processes are still suspended in {suspended:?}")),
            (!tags.is_empty()).then(|| format!("tags are left: {tags:?}")),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}
