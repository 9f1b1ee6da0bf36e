//! The deployment that a change set would leave.

use std::collections::BTreeMap;

use serde_json::Value;

use super::values::has_placeholder;
use super::{CLUSTER, Deployment, Entry, GROUP, NESTED, PROVIDER, SERVICE};
use crate::cli::error::Error;
use crate::cli::observer::Observer;
use crate::custom_resource::properties;
use crate::model::snapshot::Snapshot;
use crate::model::stacks::{Proposal, ResourceChange};

#[derive(Default)]
pub struct Doubts {
    /// What the outcome may turn on, and nothing tells.
    pub unknowns: Vec<String>,
    pub assumptions: Vec<String>,
    pub warnings: Vec<String>,
}

pub struct Proposed<'a> {
    pub observer: &'a mut Observer,
    pub world: &'a mut Snapshot,
    pub doubts: Doubts,
}

/// The property that names a resource of this type, if a preview follows such resources.
fn name_property(resource_type: &str) -> Option<&'static str> {
    match resource_type {
        CLUSTER => Some("ClusterName"),
        GROUP => Some("AutoScalingGroupName"),
        PROVIDER => Some("Name"),
        SERVICE => Some("ServiceName"),
        _ => None,
    }
}

impl Proposed<'_> {
    /// `passed` are the parameters that the stack's parent gives it, and `prefix` is the stack's path.
    pub async fn apply(
        &mut self,
        before: &Deployment,
        mut proposal: Proposal,
        passed: BTreeMap<String, String>,
        prefix: &str,
    ) -> Result<Deployment, Error> {
        if let Some(defect) = proposal.defect {
            return Err(Error::UnusableChangeSet { stack: before.stack.name.clone(), defect });
        }
        if proposal.changes.is_empty() {
            return Ok(before.clone());
        }
        let (aws, id) = (&self.observer.aws, proposal.id.clone());
        let template =
            aws.template(&before.stack.id, Some(&id)).await.map_err(|it| self.observer.explain(it))?;
        let template = template.ok_or_else(|| Error::UnreadableTemplate(before.stack.name.clone()))?;
        let is_ours = |it: &Value| it["Type"].as_str().is_some_and(|name| properties::kind(name).is_ok());
        // Values make a reply much larger, so they are asked for only where one of our resources changes.
        if proposal.changes.keys().filter_map(|it| template.resources.get(it)).any(is_ours) {
            let valued = aws.proposal(&id, None, true).await.map_err(|it| self.observer.explain(it))?;
            for (logical_id, valued) in valued.into_iter().flat_map(|it| it.changes) {
                proposal.changes.entry(logical_id).and_modify(|change| change.values = valued.values);
            }
        }

        let mut after = Deployment {
            template: Some(template),
            change_set: Some(id),
            ..Deployment::empty(before.stack.clone())
        };
        proposal.parameters.retain(|_, value| !has_placeholder(value));
        after.stack.parameters = proposal.parameters.into_iter().chain(passed).collect();
        let declared = after.template.iter().flat_map(|it| it.resources.keys()).map(String::as_str);
        for logical_id in Vec::from_iter(after.in_order(declared).into_iter().map(str::to_owned)) {
            let (old, change) = (before.entries.get(&logical_id), proposal.changes.remove(&logical_id));
            let is_included = after.declarations().and_then(|it| it.includes(&logical_id));
            // Where the condition can't be resolved, the change set tells: it lists what comes or goes.
            let exists = is_included.unwrap_or(change.as_ref().map_or(old.is_some(), |it| !it.is_removal));
            if !exists {
                continue;
            }
            let name = format!("{prefix}{logical_id}");
            let entry = self.entry(before, &after, &logical_id, change, &name);
            if entry.resource_type == NESTED
                && let Some(inner) = self.nested(before, &after, &logical_id, &entry, &name).await?
            {
                after.nested.insert(logical_id.clone(), inner);
            }
            after.entries.insert(logical_id, entry);
        }
        Ok(after)
    }

    async fn nested(
        &mut self,
        before: &Deployment,
        after: &Deployment,
        logical_id: &str,
        entry: &Entry,
        name: &str,
    ) -> Result<Option<Deployment>, Error> {
        let old = before.nested.get(logical_id);
        let Some(change) = &entry.change else { return Ok(old.cloned()) };
        let proposal = match &change.nested {
            Some(id) => {
                self.observer.aws.proposal(id, None, false).await.map_err(|it| self.observer.explain(it))?
            }
            None => None,
        };
        let Some(proposal) = proposal else {
            let mend = "create it with --include-nested-stacks";
            self.doubts
                .unknowns
                .push(format!("the change set doesn't say what changes in nested stack {name}: {mend}"));
            return Ok(old.cloned());
        };
        let old = match old {
            Some(old) => old.clone(),
            None => {
                let stack = self.observer.stack(&proposal.stack_id, self.world).await?;
                let mut stack =
                    stack.ok_or_else(|| self.observer.not_found(format!("nested stack {name}")))?;
                (stack.parent, stack.root) = (Some(after.stack.id.clone()), after.stack.root.clone());
                Deployment::empty(stack)
            }
        };
        let given =
            after.declaration(logical_id)["Properties"]["Parameters"].as_object().into_iter().flatten();
        let passed =
            given.filter_map(|(name, it)| Some((name.clone(), after.resolve(it)?.as_str()?.to_owned())));
        Box::pin(self.apply(&old, proposal, passed.collect(), &format!("{name}/"))).await.map(Some)
    }

    /// `after` has the entries that this one depends on.
    fn entry(
        &mut self,
        before: &Deployment,
        after: &Deployment,
        logical_id: &str,
        change: Option<ResourceChange>,
        name: &str,
    ) -> Entry {
        let resource_type = after.declaration(logical_id)["Type"].as_str().unwrap_or_default().to_owned();
        let old = before.entries.get(logical_id);
        let given_name = |stack: &Deployment| {
            let value = stack
                .resolve(&stack.declaration(logical_id)["Properties"][name_property(&resource_type)?])?;
            value.as_str().map(str::to_owned)
        };
        let keeps_its_name = given_name(after).is_some() && given_name(after) == given_name(before);
        let is_new = match (old, change.as_ref().map(|change| change.is_replacement)) {
            (None, _) => true,
            (_, None | Some(Some(false))) => false,
            (_, Some(Some(true))) if keeps_its_name => {
                let warning = format!("{name} would be replaced, which fails while it keeps its fixed name");
                self.doubts.warnings.push(warning);
                false
            }
            (_, Some(Some(true))) => true,
            (_, Some(None)) if given_name(after) != given_name(before) => true,
            (_, Some(None)) => !keeps_its_name && self.is_replaced(before, after, logical_id, name),
        };
        let physical_id = match (is_new, name_property(&resource_type), given_name(after)) {
            (false, ..) => old.and_then(|old| old.physical_id.clone()),
            (true, None, _) => None,
            (true, _, Some(given)) => Some(given),
            (true, _, None) => {
                let stand_in = format!("new-{}", name.replace('/', "-"));
                self.doubts
                    .assumptions
                    .push(format!("{name} gets its name in the deploy, and {stand_in} stands for it"));
                Some(stand_in)
            }
        };
        Entry { resource_type, physical_id, is_new, change }
    }

    /// For a replacement that the change set calls conditional.
    fn is_replaced(&mut self, before: &Deployment, after: &Deployment, logical_id: &str, name: &str) -> bool {
        let declared = after.declaration(logical_id);
        let undecided = format!("CloudFormation decides during the deploy whether {name} is replaced");
        let is_replaced = match declared["Type"].as_str() {
            Some(PROVIDER) => {
                let group = |stack: &Deployment| {
                    stack.find(&[logical_id])?.property(&["AutoScalingGroupProvider", "AutoScalingGroupArn"])
                };
                let new_group =
                    after.resolve(&declared["Properties"]["AutoScalingGroupProvider"]["AutoScalingGroupArn"]);
                match group(before).zip(new_group) {
                    Some((old, new)) => return old != new,
                    None => false,
                }
            }
            Some(GROUP) => {
                match after.resolve(&declared["UpdatePolicy"]["AutoScalingReplacingUpdate"]["WillReplace"]) {
                    Some(Value::String(word)) if word.eq_ignore_ascii_case("true") => true,
                    Some(_) => {
                        self.doubts
                            .assumptions
                            .push(format!("{name} is updated in place, as it has no WillReplace policy"));
                        return false;
                    }
                    None => false,
                }
            }
            _ => return false,
        };
        let shown = if is_replaced { "is" } else { "is not" };
        self.doubts.unknowns.push(format!("{undecided}: this preview shows what happens if it {shown}"));
        is_replaced
    }
}
