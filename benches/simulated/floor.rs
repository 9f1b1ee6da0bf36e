//! The least time in which any client could tear a fleet down, from the simulator's parameters alone.
//!
//! The client kills no task, and has half of each bucket's burst and refill. It is otherwise ideal: it
//! overlaps all that it can, keeps no records, never meets a stale read, and looks at just the right
//! moment. Every time is in seconds since the request.

use simulator::{Bucket, Params};

use crate::fleet::{Fleet, JOB_TIME};

/// The most that one call lists, describes or terminates.
const PAGE: u32 = 100;
const INSTANCES_PER_CORDON: u32 = 10;
const SERVICES_PER_DESCRIBE: u32 = 10;

pub struct Floor {
    /// Every instance is `DRAINING`.
    pub cordoned: f64,
    /// The last instance is known to be empty, and has been told to terminate.
    pub released: f64,
    /// The instances are shutting down, and the provider's removal has been asked for.
    pub detached: f64,
    pub answered: f64,
}

pub fn teardown(fleet: Fleet, params: &Params) -> Floor {
    let call = params.call_latency.as_secs_f64();
    let reaction = params.reaction.as_secs_f64();
    // From the first of some calls being sent until the last has its reply.
    let time_for = |calls: u32, bucket: Bucket| {
        let rate = params.rates[&bucket];
        (f64::from(calls) - rate.burst / 2.0).max(0.0) / (rate.refill_per_second / 2.0) + call
    };
    let (host_pages, task_pages) = (fleet.instances.div_ceil(PAGE), fleet.tasks().div_ceil(PAGE));

    // Nothing may change before the provider, its group and a page of hosts are read, and every service
    // has had its chance to veto.
    let service_reads = fleet.services().div_ceil(PAGE) + fleet.services().div_ceil(SERVICES_PER_DESCRIBE);
    let first_cordon = (2.0 * call).max(time_for(service_reads, Bucket::ServiceRead));
    // A host that is still ACTIVE could be given a task just before it terminates.
    let cordons = fleet.instances.div_ceil(INSTANCES_PER_CORDON);
    let cordoned = first_cordon + time_for(cordons, Bucket::ClusterResourceModify);

    // Each host and each task is listed once and described once. A host's task counts reach zero while
    // its tasks still shut down, so only describing a task shows that it is STOPPED.
    let all_read = time_for(2 * (host_pages + task_pages), Bucket::ClusterResourceRead);
    let mut known_empty = all_read.max(cordoned + call);
    if fleet.tasks() > 0 {
        // The scheduler starts a replacement, sees it run, and stops the old task.
        let moving = 2.0 * reaction + (params.task_start + params.task_stop).as_secs_f64();
        let jobs_stopped = (JOB_TIME + params.task_stop).as_secs_f64();
        let first_stopped = (first_cordon + moving).min(jobs_stopped);
        let last_stopped = (cordoned + moving).max(jobs_stopped);
        let all_described = first_stopped + time_for(task_pages, Bucket::ClusterResourceRead);
        known_empty = known_empty.max(all_described).max(last_stopped + call);
    }

    // Terminating by id ignores protection, and can follow close behind the proofs.
    let released = (known_empty + call).max(time_for(host_pages, Bucket::AutoScaling));
    // ECS completes its own hook, unless the client's budget lets it do so sooner.
    let hook =
        if fleet.has_hook() { reaction.min(time_for(fleet.instances, Bucket::AutoScaling)) } else { 0.0 };
    // ECS can settle the detach while the instances shut down.
    let detached = released + hook + call;
    let answered =
        detached + params.instance_termination.max(params.attachment_settling).as_secs_f64() + call;
    Floor { cordoned, released, detached, answered }
}
