//! What a team's template holds, and the edits that people make to one.

use fastrand::Rng;
use serde_json::json;
use simulator::{GroupSpec, Policy, ProviderSpec, ServiceSpec, Template};

use crate::support::{PROVIDERS, SERVICE_STRATEGY, SETTINGS};

pub const CLUSTER: &str = "shared";
/// Made and attached by hand, and named by no stack.
pub const HAND: &str = "hand";
/// Made and attached by hand. Stacks adopt it from each other.
pub const LOAN: &str = "loan";
/// Made by hand, empty and not attached. Stacks race for it.
pub const SPARE: &str = "spare";
const GROUP_SIZES: (u32, u32, u32) = (2, 2, 4);
const SERVICE_TIMEOUT: u32 = 900;

#[derive(Clone, Debug, PartialEq)]
pub struct Design {
    pub team: String,
    /// Part of every logical id, so that changing it renames the resources.
    pub naming: u32,
    /// The stack's own providers. Each has a group of the same name.
    pub fleets: Vec<String>,
    /// Those whose groups are made with no instance, so that a roll must grow them.
    pub made_empty: Vec<String>,
    /// What is wrong with the first fleet.
    pub flaw: Option<Flaw>,
    pub borrowed: Vec<&'static str>,
    pub default_weight: Option<i64>,
    pub adopts: bool,
    pub has_service: bool,
    /// The groups have `Retain` for both of their policies.
    pub retains: bool,
    /// False where ECS refuses to detach a provider with registered hosts. There the Delete of a
    /// retained fleet must fail, which a test of its own shows.
    pub may_retain: bool,
    /// The groups and providers are in a nested stack.
    pub is_nested: bool,
    pub is_yaml: bool,
    /// For the team's hand-made provider.
    pub target_capacity: Option<i64>,
    /// For the team's hand-made service.
    pub steered_weight: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    BadImage,
    RefusedLaunch,
}

pub fn tuned_provider(team: &str) -> String {
    format!("{team}-tuned")
}

pub fn steered_service(team: &str) -> String {
    format!("{team}-legacy")
}

impl Design {
    pub fn first(team: &str, may_retain: bool, rng: &mut Rng) -> Self {
        let mut design = Self {
            team: team.to_owned(),
            naming: 0,
            fleets: vec![format!("{team}-0")],
            made_empty: Vec::new(),
            flaw: None,
            borrowed: Vec::new(),
            default_weight: None,
            adopts: rng.u8(..3) == 0,
            has_service: rng.bool(),
            retains: false,
            may_retain,
            is_nested: rng.u8(..4) == 0,
            is_yaml: rng.bool(),
            target_capacity: None,
            steered_weight: None,
        };
        for step in 100..rng.u32(100..105) {
            design.edit(step, rng);
        }
        design
    }

    /// Makes one edit, and names it. `step` keeps new names apart.
    pub fn edit(&mut self, step: u32, rng: &mut Rng) -> &'static str {
        let fresh = format!("{}-{step}", self.team);
        let other =
            |value: Option<i64>, rng: &mut Rng| (value.is_none() || rng.bool()).then(|| rng.i64(1..=100));
        match rng.u8(..13) {
            0..=2 => {
                self.fleets[0] = fresh;
                "swap"
            }
            3 => {
                if self.fleets.len() > 1 {
                    self.fleets.truncate(1)
                } else {
                    self.fleets.push(fresh)
                }
                "second provider"
            }
            4 => {
                self.naming += 1;
                "rename"
            }
            5..=7 => {
                let name = rng.choice([LOAN, SPARE, "FARGATE", "FARGATE_SPOT"]).unwrap();
                match self.borrowed.iter().position(|borrowed| *borrowed == name) {
                    Some(index) => drop(self.borrowed.remove(index)),
                    None => self.borrowed.push(name),
                }
                "borrow"
            }
            8 | 9 => {
                self.default_weight = other(self.default_weight, rng);
                "default"
            }
            10 => {
                self.target_capacity = other(self.target_capacity, rng);
                "settings"
            }
            11 if self.may_retain => {
                self.retains = !self.retains;
                "policy"
            }
            _ => {
                self.steered_weight = other(self.steered_weight, rng);
                "service strategy"
            }
        }
    }

    /// Whether the one resource swaps the provider that the stack's service runs on.
    pub fn rolls_from(&self, old: &Self) -> bool {
        self.has_service
            && self.naming == old.naming
            && self.fleets[0] != old.fleets[0]
            && self.fleets[1..] == old.fleets[1..]
            && self.borrowed == old.borrowed
    }

    pub fn choose_new_hosts(&mut self, may_fail: bool, rng: &mut Rng) -> &'static str {
        match rng.u8(..if may_fail { 6 } else { 4 }) {
            0 | 1 => return "already running",
            2 | 3 => self.made_empty.push(self.fleets[0].clone()),
            4 => self.flaw = Some(Flaw::BadImage),
            _ => self.flaw = Some(Flaw::RefusedLaunch),
        }
        match self.flaw {
            None => "from empty",
            Some(Flaw::BadImage) => "bad image",
            Some(Flaw::RefusedLaunch) => "refused launch",
        }
    }

    /// The minimum, the desired capacity and the maximum that the template gives a group.
    pub fn sizes(&self, name: &String) -> (u32, u32, u32) {
        let is_refused = self.flaw == Some(Flaw::RefusedLaunch) && *name == self.fleets[0];
        if is_refused || self.made_empty.contains(name) { (0, 0, GROUP_SIZES.2) } else { GROUP_SIZES }
    }

    pub fn template(&self) -> Template {
        let mut template = Template::new();
        for name in &self.fleets {
            let (min, desired, max) = self.sizes(name);
            let group = GroupSpec::new(name, CLUSTER, desired).sizes(min, desired, max);
            let group = match self.flaw.filter(|_| *name == self.fleets[0]) {
                None => group,
                Some(Flaw::BadImage) => group.never_registering(),
                Some(Flaw::RefusedLaunch) => group.refusing_launches(0, "The image does not exist."),
            };
            template = template.group(&format!("Group-{name}"), group);
            if self.retains {
                template = template.deletion_policy(Policy::Retain).update_replace_policy(Policy::Retain);
            }
            template = template.provider(&format!("Provider-{name}"), ProviderSpec::new(name, name));
        }
        if self.is_nested {
            template = Template::new().nested("Fleets", self.in_its_format(template));
        }
        let item = |weight| json!([{ "CapacityProvider": self.fleets[0], "Weight": weight }]);
        let providers: Vec<_> =
            self.fleets.iter().map(String::as_str).chain(self.borrowed.iter().copied()).collect();
        let id = format!("Providers{}", self.naming);
        let properties = json!({
            "ServiceTimeout": SERVICE_TIMEOUT,
            "Cluster": CLUSTER,
            "CapacityProviders": providers,
            "DefaultCapacityProviderStrategy": self.default_weight.map_or(json!([]), item),
            "Adopt": self.adopts,
            "DrainTimeout": 200,
        });
        template = template.custom(&id, PROVIDERS, properties);
        if self.is_nested {
            template = template.depends_on(&["Fleets"]);
        }
        if self.has_service {
            let service = ServiceSpec::new(CLUSTER, &format!("{}-api", self.team), 2).on(&self.fleets[0]);
            template = template.service("Service", service).depends_on(&[&id]);
        }
        if let Some(capacity) = self.target_capacity {
            let properties = json!({
                "ServiceTimeout": SERVICE_TIMEOUT,
                "CapacityProvider": tuned_provider(&self.team),
                "ManagedScaling": { "TargetCapacity": capacity },
            });
            template = template.custom(&format!("Settings{}", self.naming), SETTINGS, properties);
        }
        if let Some(weight) = self.steered_weight {
            let properties = json!({
                "ServiceTimeout": SERVICE_TIMEOUT,
                "Cluster": CLUSTER,
                "Service": steered_service(&self.team),
                "CapacityProviderStrategy": item(weight),
            });
            let steering = format!("Strategy{}", self.naming);
            template = template.custom(&steering, SERVICE_STRATEGY, properties).depends_on(&[&id]);
        }
        self.in_its_format(template)
    }

    fn in_its_format(&self, template: Template) -> Template {
        if self.is_yaml { template.yaml() } else { template }
    }
}
