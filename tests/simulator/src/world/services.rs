//! Services and their deployments.

use std::time::Duration;

use super::model::*;
use super::placement::Needs;
use super::scheduler::Roster;
use super::specs::ServiceSpec;
use super::{Event, World, service_key};
use crate::error::{ApiError, ApiResult};

impl World {
    pub(crate) fn create_service(&mut self, spec: ServiceSpec) -> ApiResult<()> {
        let key = service_key(&spec.cluster, &spec.name);
        let cluster = self.live_cluster(&spec.cluster)?;
        if self.services.get(&key).is_some_and(|service| service.status != Status::Inactive) {
            return Err(ApiError::invalid("Creation of service was not idempotent."));
        }
        // The service takes a copy of the default, so a later change to it moves nothing (tf#29143).
        let follows_default = spec.strategy.is_empty() && spec.launch_type.is_none();
        let strategy = if follows_default { cluster.default_strategy.clone() } else { spec.strategy };
        self.check_service_strategy(cluster, &strategy, spec.daemon)?;
        let launch_type = strategy.is_empty().then(|| spec.launch_type.unwrap_or(LaunchType::Ec2));
        let task = TaskDefinition {
            slots: if spec.daemon { spec.daemon_slots } else { spec.task.slots },
            ..spec.task
        };
        let needs = Needs::of(&key, &task, &spec.constraints)?;
        let service = Service {
            definition: self.register_task_definition(&spec.name, &task),
            cluster: spec.cluster.clone(),
            name: spec.name,
            status: Status::Active,
            desired: spec.desired,
            running: 0,
            pending: 0,
            lowest_running: None,
            daemon: spec.daemon,
            controller: spec.controller,
            circuit_breaker: spec.circuit_breaker,
            minimum_percent: spec.minimum_percent,
            maximum_percent: spec.maximum_percent,
            deployments: Vec::new(),
            other_task_sets: Vec::new(),
            constraints: spec.constraints,
            pacing: spec.pacing,
            short_arn: spec.short_arn,
            redeployments: 0,
            events: Vec::new(),
            tags: spec.tags,
            task,
            created_with: launch_type,
            task_stop: spec.task_stop,
        };
        self.services.insert(key.clone(), service);
        self.rosters.insert(key.clone(), Roster::new(needs));
        self.contents_mut(&spec.cluster).services.insert(key.clone());
        self.deploy(&key, strategy, launch_type);
        if spec.daemon {
            self.contents_mut(&spec.cluster).daemons.insert(key);
            for id in self.contents[&spec.cluster].registered.clone() {
                self.tend_daemons(&id);
            }
        }
        Ok(())
    }

    fn check_service_strategy(
        &self,
        cluster: &Cluster,
        items: &[StrategyItem],
        daemon: bool,
    ) -> ApiResult<()> {
        if daemon && !items.is_empty() {
            // roadmap#692
            return Err(ApiError::invalid(
                "Specifying a capacity provider strategy is not supported when you create a service using \
                 the DAEMON scheduling strategy.",
            ));
        }
        self.check_strategy(items, &cluster.providers, items.len() > 1)?;
        match items.iter().find(|item| self.providers[&item.provider].status != Status::Active) {
            Some(item) => Err(ApiError::invalid(format!(
                "The specified capacity provider '{}' is not in an ACTIVE state. Specify a valid capacity \
                 provider and try again.",
                item.provider
            ))),
            None => Ok(()),
        }
    }

    /// Forces a deployment with a strategy. An empty one returns to the launch type (ECS API model).
    pub fn redeploy(
        &mut self,
        cluster: &str,
        name: &str,
        strategy: Vec<StrategyItem>,
    ) -> Result<(), ApiError> {
        let key = service_key(cluster, name);
        let service = &self.services[&key];
        match service.controller {
            Controller::Ecs => {}
            // roadmap#631
            Controller::CodeDeploy => {
                return Err(ApiError::invalid(
                    "Cannot force a new deployment on services with a CODE_DEPLOY deployment controller. \
                     Use AWS CodeDeploy to trigger a new deployment.",
                ));
            }
            Controller::External => {
                return Err(ApiError::invalid(
                    "Unable to update the capacity provider strategy on services with an EXTERNAL deployment \
                     controller.",
                ));
            }
        }
        self.check_service_strategy(&self.clusters[cluster], &strategy, service.daemon)?;
        // What ECS does here is unknown, so the simulator does what is least convenient.
        if strategy.is_empty() && service.created_with.is_none() {
            return Err(ApiError::invalid("The service has no launch type to return to."));
        }
        let launch_type = service.created_with.filter(|_| strategy.is_empty());
        self.note_redeployment(&key);
        self.deploy(&key, strategy, launch_type);
        Ok(())
    }

    /// Gives an `EXTERNAL` or `CODE_DEPLOY` service another task set, with a strategy of its own.
    pub fn add_task_set(&mut self, cluster: &str, name: &str, items: &[(&str, i64, i64)]) {
        let task_set = self.new_deployment(strategy(items), None);
        let service = self.services.edit(&service_key(cluster, name));
        assert!(service.controller != Controller::Ecs, "{name} has deployments, not task sets");
        service.other_task_sets.push(task_set);
    }

    fn new_deployment(&mut self, strategy: Vec<StrategyItem>, launch_type: Option<LaunchType>) -> Deployment {
        let id = format!("ecs-svc/{:019}", self.next_serial());
        Deployment {
            id: id.clone(),
            strategy,
            launch_type,
            rollout: Rollout::InProgress,
            reason: format!("ECS deployment {id} in progress."),
            failed_tasks: 0,
            created_at: self.now,
            running: 0,
            pending: 0,
            held_until: None,
        }
    }

    fn deploy(&mut self, key: &str, strategy: Vec<StrategyItem>, launch_type: Option<LaunchType>) {
        let deployment = self.new_deployment(strategy, launch_type);
        let id = deployment.id.clone();
        self.make_primary(key, deployment);
        if self.services[key].circuit_breaker != CircuitBreaker::Off {
            let timeout = Event::PlacementTimeout { service: key.into(), deployment: id };
            self.schedule(self.params.placement_timeout, timeout);
        }
    }

    fn make_primary(&mut self, key: &str, deployment: Deployment) {
        let service = self.services.edit(key);
        service.redeployments += u32::from(!service.deployments.is_empty());
        service.deployments.retain(|other| other.id != deployment.id);
        service.deployments.insert(0, deployment);
        let roster = &self.rosters[key];
        for task in roster.current.union(&roster.outgoing).copied().collect::<Vec<_>>() {
            self.review_service_task(task);
        }
        self.wake_service(key);
    }

    /// Whether the old tasks must keep running. Unless a deployment is rolling, they do until all the new
    /// ones are up and its hooks, steps and bake time have passed (ECS API model).
    pub(super) fn holds_old_tasks(&mut self, key: &str) -> bool {
        let service = &self.services[key];
        let (pacing, primary) = (service.pacing, &service.deployments[0]);
        if service.deployments.len() == 1 || (pacing.shift == Shift::Rolling && !pacing.pause_hook) {
            return false;
        }
        match primary.held_until {
            None if primary.running >= service.desired => {
                self.services.edit(key).deployments[0].held_until = Some(self.now + pacing.hold());
                self.schedule(pacing.hold(), Event::Schedule { service: key.into() });
                true
            }
            Some(until) if until <= self.now => {
                if pacing.pause_hook && !until.is_zero() {
                    self.fail_rollout(key, "lifecycle hook", "it timed out", true);
                }
                false
            }
            _ => true,
        }
    }

    pub(super) fn complete_rollout(&mut self, key: &str) {
        if self.services[key].rollout() != Rollout::InProgress {
            return;
        }
        let deployments = &mut self.services.edit(key).deployments;
        deployments.truncate(1);
        deployments[0].rollout = Rollout::Completed;
        deployments[0].reason = format!("ECS deployment {} completed.", deployments[0].id);
        self.log_service_event(key, "has reached a steady state.");
    }

    pub(super) fn count_failed_task(&mut self, key: &str) {
        let service = self.services.edit(key);
        service.deployments[0].failed_tasks += 1;
        // The circuit breaker's threshold (ECS guide).
        if service.deployments[0].failed_tasks >= service.desired.div_ceil(2).clamp(3, 200) {
            self.trip_circuit_breaker(key);
        }
    }

    pub(super) fn time_placement_out(&mut self, key: &str, deployment: &str) {
        let roster = &self.rosters[key];
        let lacks_hosts = !roster.unplaced.is_empty()
            || roster.current.iter().any(|id| self.tasks[id].last_status == TaskStatus::Provisioning);
        if self.services[key].deployments[0].id == deployment && lacks_hosts {
            self.trip_circuit_breaker(key);
        }
    }

    fn trip_circuit_breaker(&mut self, key: &str) {
        let service = &self.services[key];
        if service.circuit_breaker != CircuitBreaker::Off && service.rollout() == Rollout::InProgress {
            let rolls_back = service.circuit_breaker == CircuitBreaker::RollBack;
            self.fail_rollout(key, "circuit breaker", "tasks failed to start", rolls_back);
        }
    }

    fn fail_rollout(&mut self, key: &str, judge: &str, why: &str, rolls_back: bool) {
        let service = self.services.edit(key);
        let failed = &mut service.deployments[0];
        failed.rollout = Rollout::Failed;
        failed.reason = format!("ECS deployment {judge}: {why}.");
        let event = format!("(deployment {}) deployment failed: {why}.", failed.id);
        let last_good =
            service.deployments.iter().find(|deployment| deployment.rollout == Rollout::Completed);
        let last_good = last_good.filter(|_| rolls_back).cloned();
        self.log_service_event(key, &event);
        self.wake_service(key);
        if let Some(good) = last_good {
            self.log_service_event(key, &format!("rolling back to deployment {}.", good.id));
            let reason = format!("ECS deployment {judge}: rolling back to deploymentId {}.", good.id);
            // A rollback waits for no hook and no bake time.
            let held_until = Some(Duration::ZERO);
            self.make_primary(key, Deployment { rollout: Rollout::InProgress, reason, held_until, ..good });
        }
    }

    pub(super) fn log_service_event(&mut self, key: &str, message: &str) {
        let service = self.services.edit(key);
        service.events.insert(0, (self.now, format!("(service {}) {message}", service.name)));
        service.events.truncate(100);
    }

    pub fn scale_service(&mut self, cluster: &str, name: &str, desired: u32) {
        let key = service_key(cluster, name);
        self.services.edit(&key).desired = desired;
        self.wake_service(&key);
    }

    /// Starts to delete a service. It is `DRAINING` until its tasks have stopped.
    pub fn delete_service(&mut self, cluster: &str, name: &str) {
        let key = service_key(cluster, name);
        if self.services[&key].status == Status::Active {
            self.services.edit(&key).status = Status::Draining;
            self.contents_mut(cluster).daemons.remove(&key);
            self.scale_service(cluster, name, 0);
        }
    }
}
