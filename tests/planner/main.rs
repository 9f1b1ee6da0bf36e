//! The planner alone: from a snapshot to actions or a blocker, with no AWS and no loop.

mod site;

use cluster_capacity_providers::model::action::Action;
use cluster_capacity_providers::model::blocker::Blocker;
use cluster_capacity_providers::model::snapshot::{Need, Snapshot};
use cluster_capacity_providers::model::spec::OnDelete;
use cluster_capacity_providers::plan::Step;

use site::{Site, create, delete};

fn attached(on_delete: Option<OnDelete>) -> Site {
    let mut site = Site::new();
    site.settle(create(on_delete)).unwrap();
    site.writes.clear();
    site
}

#[test]
fn what_has_not_been_read_is_asked_for_and_never_taken_as_absent() {
    let mut site = Site::new();
    site.world = Snapshot { stacks: site.world.stacks, ..Snapshot::default() };
    assert_eq!(site.settle(create(None)), Err(Step::Read(Need::Cluster("web".to_owned()))));
    assert_eq!(site.writes, []);
}

#[test]
fn a_create_claims_and_takes_its_turn_before_it_puts() {
    let mut site = Site::new();
    site.settle(create(None)).unwrap();
    assert_eq!(
        site.story(),
        ["tag blue", "tag web", "update cluster web: providers blue; default strategy none"]
    );
}

#[test]
fn planning_a_finished_create_again_changes_nothing() {
    let mut site = attached(None);
    site.settle(create(None)).unwrap();
    assert_eq!(site.writes, []);
}

#[test]
fn a_provider_that_nobody_claimed_is_refused_before_any_write() {
    let mut site = Site::new();
    site.cluster().providers.push("blue".to_owned());
    let unowned = Blocker::Unowned { what: "capacity provider blue".to_owned() };
    assert_eq!(site.settle(create(None)), Err(Step::Fail(vec![unowned])));
    assert_eq!(site.writes, []);
}

#[test]
fn a_delete_that_no_stack_explains_only_detaches() {
    let mut site = attached(None);
    let outcome = site.settle(delete(None)).unwrap();
    assert!(outcome.notes[0].starts_with("left 1 instance of group hosts running and in service"));
    assert!(site.cluster().providers.is_empty());
    assert!(!site.writes.iter().any(|it| it.is_irreversible() || matches!(it, Action::SetDraining { .. })));

    site.writes.clear();
    site.settle(delete(None)).unwrap();
    assert_eq!(site.writes, []);
}

#[test]
fn a_drain_cordons_and_then_waits_for_a_task_without_writing_again() {
    let drain = Some(OnDelete::Drain);
    let mut site = attached(drain);
    site.set_busy(true);
    let Err(Step::Wait(blockers)) = site.settle(delete(drain)) else { panic!("{:?}", site.story()) };
    assert_eq!(blockers[0], Blocker::Draining { empty: 0, total: 1, tasks: 1 });
    assert_eq!(site.story().last().unwrap(), "set 1 instance to DRAINING");

    site.writes.clear();
    assert_eq!(site.settle(delete(drain)), Err(Step::Wait(blockers)));
    assert_eq!(site.writes, []);

    site.set_busy(false);
    let Err(Step::Wait(blockers)) = site.settle(delete(drain)) else { panic!("{:?}", site.story()) };
    assert!(matches!(blockers[..], [Blocker::Terminating { instances: 1, .. }]));
    assert_eq!(site.story(), ["resize group hosts to 0/0/0"]);
}
