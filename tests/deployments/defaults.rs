//! Each row of the table of defaults, under each thing that makes CloudFormation retire a provider.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use simulator::*;

use crate::site::*;

/// Why the provider of fleet `BLUE` leaves.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Cause {
    StackDeletion,
    /// `GREEN` takes its place.
    Replacement,
    Removal,
    ConditionOff,
    CreateRollback,
    /// An update that added the fleet and the custom resource is rolled back.
    AdditionRollback,
    /// An update in which it took the place of `GREEN` is rolled back.
    ReplacementRollback(Rollback),
}

/// Who made the group, and what its policies say.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Origin {
    Deletable,
    Retained,
    /// A `NoEcho` parameter chooses the policy.
    Secret {
        kept: bool,
    },
    NoStack,
    AnotherStack,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Layout {
    Flat,
    /// The fleet is in one nested stack and the custom resource in another. Both stacks always stay.
    Siblings,
    /// One nested stack holds both, and comes and goes with them.
    Together,
}

#[derive(Clone, Copy, Debug)]
struct Case {
    cause: Cause,
    origin: Origin,
    declares_cluster: bool,
    layout: Layout,
    yaml: bool,
    change_set: bool,
    reversed_switches: bool,
}

/// What one version of the template holds beside the cluster.
#[derive(Clone, Copy, PartialEq)]
enum Content {
    Nothing,
    Blue,
    BlueSwitchedOff,
    Green,
}

impl Case {
    fn is_declared(self) -> bool {
        !matches!(self.origin, Origin::NoStack | Origin::AnotherStack)
    }

    fn is_kept(self) -> bool {
        !matches!(self.origin, Origin::Deletable | Origin::Secret { kept: false })
    }

    fn ends_the_stack(self) -> bool {
        matches!(self.cause, Cause::StackDeletion | Cause::CreateRollback)
    }

    /// The effects that the table allows.
    fn expected(self) -> Vec<Effect> {
        let cluster_goes = self.declares_cluster && self.ends_the_stack();
        let is_dropped = matches!(self.cause, Cause::Removal | Cause::ConditionOff);
        let stack_is_deleted =
            self.cause == Cause::StackDeletion || (is_dropped && self.layout == Layout::Together);
        let is_let_go = stack_is_deleted || self.cause == Cause::Replacement;
        let unknown = Effect::Released { registered: !cluster_goes };
        let known = match self.origin {
            _ if !self.is_kept() => Effect::Terminated,
            _ if cluster_goes => Effect::Deregistered,
            Origin::NoStack if is_let_go => Effect::Drained,
            _ => Effect::Detached,
        };
        let has_readable_change_set = self.change_set && !self.reversed_switches;
        match self.origin {
            Origin::NoStack | Origin::AnotherStack => vec![known],
            // The policy was in the previous template, so only the change set tells it.
            _ if is_dropped && !stack_is_deleted => {
                vec![if has_readable_change_set { known } else { unknown }]
            }
            // A change set shows how the policy of a replacement resolved, but nobody has to look.
            Origin::Secret { .. } if self.change_set && !self.ends_the_stack() => vec![known, unknown],
            Origin::Secret { .. } => vec![unknown],
            _ => vec![known],
        }
    }

    /// An empty template with the parameters and conditions.
    fn blank(self, content: Content) -> Template {
        let template = Template::new()
            .parameter("Fleet", if content == Content::BlueSwitchedOff { "off" } else { "on" })
            .condition("IsOff", Condition::equals("Fleet", "off"))
            .condition("IsOn", Condition::named("IsOff").negated())
            .no_echo_parameter("Keep", if self.is_kept() { "yes" } else { "no" })
            .condition("Keeps", Condition::equals("Keep", "yes"));
        if self.yaml { template.yaml() } else { template }
    }

    /// Only the policy that governs this cause is set, so that reading another one shows.
    fn add_fleet(self, template: Template, content: Content) -> Template {
        let policy = match self.origin {
            Origin::Retained => Policy::Retain,
            Origin::Secret { .. } => Policy::when("Keeps", Policy::Retain, Policy::Delete),
            _ => Policy::Delete,
        };
        match (content, self.cause) {
            (Content::Green, _) => declare(template, GREEN).update_replace_policy(policy),
            (Content::Nothing, _) => template,
            _ if !self.is_declared() => template,
            (_, Cause::Replacement) => declare(template, BLUE),
            // Nobody knows which policy governs, nor from which template, so all agree.
            (_, Cause::ReplacementRollback(_)) => {
                declare(template, BLUE).deletion_policy(policy.clone()).update_replace_policy(policy)
            }
            (_, Cause::ConditionOff) if self.layout != Layout::Together => declare(template, BLUE)
                .deletion_policy(policy)
                .only_if("IsOn")
                .select("Provider")
                .only_if("IsOn"),
            _ => declare(template, BLUE).deletion_policy(policy),
        }
    }

    fn add_resource(self, template: Template, content: Content) -> Template {
        match content {
            Content::Nothing => template,
            Content::Green => attach(template, GREEN),
            _ if self.cause == Cause::ConditionOff && self.layout != Layout::Together => {
                attach(template, BLUE).only_if("IsOn")
            }
            _ => attach(template, BLUE),
        }
    }

    fn template(self, content: Content) -> Template {
        let blank = || self.blank(content);
        let root = if self.declares_cluster { blank().cluster("Cluster", CLUSTER) } else { blank() };
        let both = |template| self.add_resource(self.add_fleet(template, content), content);
        match self.layout {
            Layout::Flat => both(root),
            Layout::Siblings => (root.nested("Fleet", self.add_fleet(blank(), content)))
                .nested("Inner", self.add_resource(blank(), content)),
            Layout::Together if content == Content::Nothing => root,
            Layout::Together => root.nested("Inner", both(blank())).only_if("IsOn"),
        }
    }

    async fn site(self) -> Site {
        let [usual, reversed] = both_readings();
        let mut switches = if self.reversed_switches { reversed } else { usual };
        if let Cause::ReplacementRollback(form) = self.cause {
            switches.rollback = form;
        }
        let site = Site::under(switches);
        match self.origin {
            Origin::NoStack => site.with_fleet(hosts(BLUE)),
            Origin::AnotherStack => {
                site.sim
                    .stack("platform")
                    .create(&declare(cluster(), BLUE))
                    .await
                    .expect(StackStatus::CreateComplete);
                site
            }
            _ if self.declares_cluster => site,
            _ => site.with_cluster(),
        }
    }

    async fn operate(self, stack: &Stack) {
        let options = if self.change_set { StackOptions::change_set() } else { StackOptions::default() };
        let last = if self.layout == Layout::Flat { "Providers" } else { "Inner" };
        let failing = doomed(self.template(Content::Blue), last);
        let (template, status) = match self.cause {
            Cause::StackDeletion => return drop(flawless(stack.delete().await, StackStatus::DeleteComplete)),
            Cause::CreateRollback => {
                return drop(flawless(
                    stack.create_with(&failing, options).await,
                    StackStatus::RollbackComplete,
                ));
            }
            Cause::Replacement => (self.template(Content::Green), StackStatus::UpdateComplete),
            Cause::Removal => (self.template(Content::Nothing), StackStatus::UpdateComplete),
            Cause::ConditionOff => (self.template(Content::BlueSwitchedOff), StackStatus::UpdateComplete),
            Cause::AdditionRollback | Cause::ReplacementRollback(_) => {
                (failing, StackStatus::UpdateRollbackComplete)
            }
        };
        flawless(stack.update_with(&template, options).await, status);
    }

    async fn check(self) {
        let site = self.site().await;
        let first = match self.cause {
            Cause::CreateRollback => None,
            Cause::AdditionRollback => Some(Content::Nothing),
            Cause::ReplacementRollback(_) => Some(Content::Green),
            _ => Some(Content::Blue),
        };
        if let Some(content) = first {
            // A change set from before the operation must not be taken for its own.
            let outcome = site.stack.create_with(&self.template(content), StackOptions::change_set()).await;
            outcome.expect(StackStatus::CreateComplete);
            site.settle().await;
        }
        let ((), job) = tokio::join!(self.operate(&site.stack), async {
            let is_up = |world: &mut World| {
                world.has_group(BLUE) && world.instances_of(BLUE).any(Instance::is_registered)
            };
            assert!(site.sim.wait_until(minutes(5), is_up).await);
            // Long enough to be running when the Delete comes, in a rollback too.
            site.run_job(BLUE, Duration::from_secs(45))
        });

        let (effect, expected) = (site.effect(BLUE), self.expected());
        assert!(expected.contains(&effect), "{effect:?} instead of {expected:?}");
        match self.is_kept() {
            true => site.assert_kept(BLUE),
            false => assert!(!site.has_group(BLUE)),
        }
        if first == Some(Content::Green) {
            assert_eq!(site.effect(GREEN), Effect::Attached);
        }
        // Hosts that were kept would hold up the deletion of their cluster.
        if !(self.is_kept() && self.declares_cluster) {
            site.delete().await;
        }
        assert!(!site.sim.task(job).killed);
        site.sim.assert_no_violations();
    }
}

/// Every origin in every layout. Each such pair gets half of the ways to combine format, change set and
/// switches, which has every two of them in all four ways, and the next pair gets the other half.
fn cases(cause: Cause) -> Vec<Case> {
    let origins = [
        (Origin::Deletable, true),
        (Origin::Retained, true),
        (Origin::Retained, false),
        (Origin::Secret { kept: false }, true),
        (Origin::Secret { kept: true }, false),
        (Origin::NoStack, false),
        (Origin::AnotherStack, false),
    ];
    let layouts = [Layout::Flat, Layout::Siblings, Layout::Together];
    let pairs = origins.into_iter().flat_map(|origin| layouts.map(|layout| (origin, layout)));
    let variants = |(index, ((origin, declares_cluster), layout)): (usize, _)| {
        [(false, false), (false, true), (true, false), (true, true)].map(|(change_set, reversed_switches)| {
            let yaml = change_set ^ reversed_switches ^ (index % 2 == 1);
            Case { cause, origin, declares_cluster, layout, yaml, change_set, reversed_switches }
        })
    };
    pairs.enumerate().flat_map(variants).collect()
}

/// Runs every case, so that a failure shows how far it reaches.
async fn check_all(cause: Cause) {
    let mut failures = Vec::new();
    for case in cases(cause) {
        if let Err(panic) = AssertUnwindSafe(case.check()).catch_unwind().await {
            failures.push(format!(
                "{case:?}: {}",
                panic.downcast_ref::<String>().map_or("see above", String::as_str)
            ));
        }
    }
    assert!(failures.is_empty(), "{} cases failed:\n{}", failures.len(), failures.join("\n"));
}

#[tokio::test(start_paused = true)]
async fn the_defaults_hold_when_the_stack_is_deleted() {
    check_all(Cause::StackDeletion).await;
}

#[tokio::test(start_paused = true)]
async fn the_defaults_hold_when_the_fleet_is_replaced() {
    check_all(Cause::Replacement).await;
}

#[tokio::test(start_paused = true)]
async fn the_defaults_hold_when_the_fleet_is_removed_from_the_template() {
    check_all(Cause::Removal).await;
}

#[tokio::test(start_paused = true)]
async fn the_defaults_hold_when_a_condition_turns_false() {
    check_all(Cause::ConditionOff).await;
}

#[tokio::test(start_paused = true)]
async fn the_defaults_hold_when_a_create_is_rolled_back() {
    check_all(Cause::CreateRollback).await;
}

#[tokio::test(start_paused = true)]
async fn the_defaults_hold_when_an_added_fleet_is_rolled_back() {
    check_all(Cause::AdditionRollback).await;
}

#[tokio::test(start_paused = true)]
async fn the_defaults_hold_when_a_swap_is_rolled_back_by_a_delete() {
    check_all(Cause::ReplacementRollback(Rollback::DeleteNewId)).await;
}

#[tokio::test(start_paused = true)]
async fn the_defaults_hold_when_a_swap_is_rolled_back_by_an_update() {
    check_all(Cause::ReplacementRollback(Rollback::ReverseUpdate)).await;
}

#[tokio::test(start_paused = true)]
async fn the_defaults_hold_when_a_swap_is_rolled_back_by_an_update_and_a_delete() {
    check_all(Cause::ReplacementRollback(Rollback::Both)).await;
}
