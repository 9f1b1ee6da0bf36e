//! The properties of the three resource types.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::Value;
use strum::{EnumString, VariantNames};

use crate::custom_resource::reader::{Property, Reader, quote};
use crate::custom_resource::request::MAX_SERVICE_TIMEOUT;
use crate::model::settings::{self, Field, Settings};
use crate::model::spec::{
    ClusterRef, DrainPolicy, Kind, Parsed, ProvidersSpec, ServiceRef, ServiceSpec, SettingsSpec,
};
use crate::model::strategy::{Item, MAX_BASE, MAX_PROVIDERS, MAX_WEIGHT, Strategy, is_fargate};
use crate::stored::id::{is_name, name_in};

const GENERIC_TYPE: &str = "AWS::CloudFormation::CustomResource";

pub fn kind(resource_type: &str) -> Result<Kind, String> {
    let kinds = [Kind::Providers, Kind::Settings, Kind::Service];
    let is = |name: &str| name.eq_ignore_ascii_case(resource_type.trim());
    let known = kinds.into_iter().find(|kind| is(kind.resource_type()));
    known.or(is(GENERIC_TYPE).then_some(Kind::Providers)).ok_or_else(|| {
        let [first, second, third] = kinds.map(Kind::resource_type);
        format!("Type is {}: give {first}, {second} or {third}", quote(&resource_type.into()))
    })
}

pub fn providers(properties: &Value, stack_id: &str) -> Parsed<ClusterRef, ProvidersSpec> {
    let known = [
        "Cluster",
        "CapacityProviders",
        "DefaultCapacityProviderStrategy",
        "Adopt",
        "OnDelete",
        "DrainTimeout",
        "OnDrainTimeout",
        "MoveServices",
        "PreScale",
    ];
    let (mut parser, root) = Parser::new(properties, stack_id, &known);
    let target = parser.cluster(&root.field("Cluster"));
    let providers = parser.provider_list(&root.field("CapacityProviders"));
    let strategy = parser.strategy(&root.field("DefaultCapacityProviderStrategy"));
    let mut reader = parser.reader;
    let drain_timeout = reader.number(&root.field("DrainTimeout"), 0..=MAX_SERVICE_TIMEOUT);
    let spec = ProvidersSpec {
        providers,
        strategy,
        adopt: reader.boolean(&root.field("Adopt")).unwrap_or(false),
        on_delete: reader.choice(&root.field("OnDelete")),
        drain: DrainPolicy {
            timeout: drain_timeout.map(|seconds| Duration::from_secs(seconds.into())),
            on_timeout: reader.choice(&root.field("OnDrainTimeout")).unwrap_or_default(),
        },
        move_services: reader.boolean(&root.field("MoveServices")).unwrap_or(true),
        pre_scale: reader.boolean(&root.field("PreScale")).unwrap_or(true),
    };
    Parsed { target, spec, problems: reader.problems }
}

#[derive(EnumString, VariantNames)]
#[strum(ascii_case_insensitive, serialize_all = "UPPERCASE")]
enum Switch {
    Enabled,
    Disabled,
}

pub fn settings(properties: &Value, stack_id: &str) -> Parsed<String, SettingsSpec> {
    let known =
        ["CapacityProvider", "ManagedScaling", "ManagedTerminationProtection", "ManagedDraining", "Adopt"];
    let (mut parser, root) = Parser::new(properties, stack_id, &known);
    let provider = root.field("CapacityProvider");
    parser.reader.require(&provider, "the name or ARN of an Auto Scaling capacity provider");
    let target = parser.provider(&provider);
    let mut reader = parser.reader;
    if target.as_deref().is_some_and(is_fargate) {
        reader.reject(&provider, "the Fargate providers have no settings, so give an Auto Scaling provider");
    }

    let scaling = root.field("ManagedScaling");
    let in_scaling = [
        "Status",
        "TargetCapacity",
        "MinimumScalingStepSize",
        "MaximumScalingStepSize",
        "InstanceWarmupPeriod",
    ];
    reader.map(&scaling, &in_scaling);
    let mut settings = Settings::new();
    for (parent, field, range) in [
        (&scaling, Field::Status, None),
        (&scaling, Field::TargetCapacity, Some(1..=100)),
        (&scaling, Field::MinimumScalingStepSize, Some(1..=10_000)),
        (&scaling, Field::MaximumScalingStepSize, Some(1..=10_000)),
        (&scaling, Field::InstanceWarmupPeriod, Some(0..=10_000)),
        (&root, Field::ManagedTerminationProtection, None),
        (&root, Field::ManagedDraining, None),
    ] {
        let property = parent.field(&field.to_string());
        let value = match range {
            Some(range) => reader.number(&property, range),
            None => reader.choice(&property).map(|switch| match switch {
                Switch::Enabled => settings::ENABLED,
                Switch::Disabled => settings::DISABLED,
            }),
        };
        settings.extend(value.map(|value| (field, value)));
    }
    let spec = SettingsSpec { settings, adopt: reader.boolean(&root.field("Adopt")).unwrap_or(false) };
    Parsed { target, spec, problems: reader.problems }
}

pub fn service(properties: &Value, stack_id: &str) -> Parsed<ServiceRef, ServiceSpec> {
    let known = ["Cluster", "Service", "CapacityProviderStrategy", "Adopt"];
    let (mut parser, root) = Parser::new(properties, stack_id, &known);
    let cluster = parser.cluster(&root.field("Cluster"));
    let service = root.field("Service");
    parser.reader.require(&service, "the service's name or ARN");
    let name = parser.name(&service, "service");
    // The long form of the ARN is `service/<cluster>/<name>`.
    if let (Some(ClusterRef::Name(cluster)), Some(_), Some(text)) = (&cluster, &name, service.value.as_str())
        && let [_, cluster_in_arn, _] = text.split('/').collect::<Vec<_>>()[..]
        && cluster_in_arn != cluster
    {
        parser.reader.reject(&service, &format!("give a service of cluster {cluster}, or change Cluster"));
    }
    let strategy = parser.strategy(&root.field("CapacityProviderStrategy"));
    let spec = ServiceSpec { strategy, adopt: parser.reader.boolean(&root.field("Adopt")).unwrap_or(false) };
    let target = cluster.zip(name).map(|(cluster, name)| ServiceRef { cluster, name });
    Parsed { target, spec, problems: parser.reader.problems }
}

/// Why a function can't serve a stack, if they are in different accounts or Regions.
pub fn foreign_stack(stack_id: &str, function_arn: &str) -> Option<String> {
    let (stack, function) = (Arn::parse(stack_id)?.place, Arn::parse(function_arn)?.place);
    let ([_, region, account], [_, own_region, own_account]) = (stack, function);
    (stack != function).then(|| {
        format!(
            "the stack is in Region {region} and account {account}, and this function is in {own_region} and \
             {own_account}, where its names mean other things: deploy the function beside the stack"
        )
    })
}

struct Arn<'a> {
    service: &'a str,
    /// Partition, Region and account.
    place: [&'a str; 3],
    resource: &'a str,
}

impl<'a> Arn<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let ["arn", partition, service, region, account, resource] =
            text.splitn(6, ':').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        Some(Self { service, place: [partition, region, account], resource })
    }
}

/// Reads the values that the resource types share.
struct Parser<'a> {
    reader: Reader,
    stack: Option<Arn<'a>>,
}

impl<'a> Parser<'a> {
    fn new(properties: &'a Value, stack_id: &'a str, known: &[&str]) -> (Self, Property<'a>) {
        let (mut reader, root) = (Reader::default(), Property::root(properties));
        reader.map(&root, &[known, &["ServiceTimeout", "ServiceToken"]].concat());
        (Self { reader, stack: Arn::parse(stack_id) }, root)
    }

    fn name(&mut self, property: &Property, resource_type: &str) -> Option<String> {
        let text = self.reader.text(property)?;
        self.name_in(property, &text, "ecs", resource_type)
    }

    /// The name in `text`, which is a name, or an ARN in the stack's own account and Region.
    fn name_in(
        &mut self,
        property: &Property,
        text: &str,
        service: &str,
        resource_type: &str,
    ) -> Option<String> {
        let what = resource_type.replace('-', " ");
        let mend = match (Arn::parse(text), &self.stack) {
            (None, _) if is_name(text) => return Some(text.to_owned()),
            (None, _) => {
                format!("give one {what}, by ARN or by a name of up to 255 letters, digits, - and _")
            }
            (Some(arn), _)
                if arn.service != service
                    || arn.resource.split_once('/').is_none_or(|(kind, _)| kind != resource_type)
                    || !is_name(name_in(text)) =>
            {
                format!("give the name or ARN of a {what}")
            }
            (Some(arn), Some(Arn { place: home @ [_, region, account], .. })) if arn.place != *home => {
                format!("give a {what} in the stack's own Region and account, {region} and {account}")
            }
            (Some(_), _) => return Some(name_in(text).to_owned()),
        };
        self.reader.reject(property, &mend);
        None
    }

    fn cluster(&mut self, property: &Property) -> Option<ClusterRef> {
        self.reader.require(property, "the cluster's name or ARN");
        let text = self.reader.text(property)?;
        if Arn::parse(&text).is_some_and(|arn| arn.service == "batch") {
            self.name_in(property, &text, "batch", "compute-environment")?;
            return Some(ClusterRef::Batch(text));
        }
        self.name_in(property, &text, "ecs", "cluster").map(ClusterRef::Name)
    }

    fn provider(&mut self, property: &Property) -> Option<String> {
        let name = self.name(property, "capacity-provider")?;
        // No other provider's name may start with "fargate", so the case can't matter.
        let upper = name.to_ascii_uppercase();
        Some(if is_fargate(&upper) { upper } else { name })
    }

    fn provider_list(&mut self, property: &Property) -> BTreeSet<String> {
        let entries = self.reader.list(property);
        let names: BTreeSet<_> = entries.iter().filter_map(|entry| self.provider(entry)).collect();
        self.limit(property, names.len());
        names.into_iter().take(MAX_PROVIDERS).collect()
    }

    fn limit(&mut self, property: &Property, providers: usize) {
        if providers > MAX_PROVIDERS {
            let path = &property.path;
            self.reader
                .problems
                .push(format!("{path} has {providers} providers: give {MAX_PROVIDERS} at most"));
        }
    }

    fn strategy(&mut self, property: &Property) -> Strategy {
        let entries = self.reader.list(property);
        self.limit(property, entries.len());
        let problems_before = self.reader.problems.len();
        // Templates often leave a lone item's weight out, and ECS's own default of 0 launches nothing.
        let default_weight = u32::from(entries.len() == 1);
        let items = entries.iter().take(MAX_PROVIDERS).filter_map(|entry| self.item(entry, default_weight));
        let strategy = Strategy(items.collect());
        let items_are_sound = self.reader.problems.len() == problems_before;

        let names = |keep: &dyn Fn(&Item) -> bool| -> Vec<&str> {
            strategy.0.iter().filter(|item| keep(item)).map(|item| item.provider.as_str()).collect()
        };
        let mut complain =
            |problem: String| self.reader.problems.push(format!("{} {problem}", property.path));
        let repeated = names(&|item| strategy.providers().filter(|name| **name == item.provider).count() > 1);
        if let Some(name) = repeated.first() {
            complain(format!("names {name} more than once: give each provider one item"));
        }
        if let bases @ [_, _, ..] = &names(&|item| item.base > 0)[..] {
            complain(format!("has a Base for {}: give it to only one", bases.join(" and ")));
        }
        let (fargate, ec2) =
            (names(&|item| is_fargate(&item.provider)), names(&|item| !is_fargate(&item.provider)));
        if let (Some(fargate), Some(ec2)) = (fargate.first(), ec2.first()) {
            complain(format!("mixes {fargate} with {ec2}: use only Fargate providers, or only EC2 ones"));
        }
        if items_are_sound && !strategy.is_empty() && !strategy.has_weight() {
            complain("has Weight 0 in every item: give at least one a Weight of 1 or more".to_owned());
        }
        strategy
    }

    fn item(&mut self, entry: &Property, default_weight: u32) -> Option<Item> {
        self.reader.map(entry, &["CapacityProvider", "Weight", "Base"]);
        let provider = entry.field("CapacityProvider");
        if entry.value.is_object() || entry.is_omitted() {
            self.reader.require(&provider, "the name of a capacity provider, or remove the item");
        }
        let provider = self.provider(&provider);
        let weight = self.reader.number(&entry.field("Weight"), 0..=MAX_WEIGHT).unwrap_or(default_weight);
        let base = self.reader.number(&entry.field("Base"), 0..=MAX_BASE).unwrap_or(0);
        Some(Item { provider: provider?, weight, base })
    }
}
