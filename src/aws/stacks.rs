//! Reading CloudFormation.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use aws_sdk_cloudformation::primitives::DateTime;
use aws_sdk_cloudformation::types::{self as sdk, DeletionMode, ResourceStatus, TemplateStage};

use super::Aws;
use super::call::Bucket;
use super::convert::text;
use super::paging::pages;
use crate::model::fault::{Fault, FaultKind};
use crate::model::snapshot::{StackNeed, StackReads};
use crate::model::stacks::{Stack, StackResource, StackSummary, Status};
use crate::model::template::Template;

/// What `DescribeStacks` shows in place of a `NoEcho` value.
const MASK: &str = "****";

/// CloudFormation says that a stack is unknown by refusing the call.
pub(super) fn unless_unknown<T>(reply: Result<T, Fault>) -> Result<Option<T>, Fault> {
    let is_unknown = |fault: &Fault| {
        fault.kind == FaultKind::Rejected
            && (fault.message.contains("does not exist") || fault.message.starts_with("ChangeSetNotFound"))
    };
    reply.map(Some).or_else(|fault| if is_unknown(&fault) { Ok(None) } else { Err(fault) })
}

pub(super) fn time(time: Option<&DateTime>) -> Option<SystemTime> {
    (*time?).try_into().ok()
}

fn status(word: Option<&str>) -> Status {
    word.unwrap_or_default().parse().expect("any other word is `Status::Other`")
}

/// By name, less those that are masked.
pub(super) fn parameters(given: &[sdk::Parameter]) -> BTreeMap<String, String> {
    let parameter = |parameter: &sdk::Parameter| {
        let value = parameter.resolved_value().or(parameter.parameter_value())?;
        (!value.starts_with(MASK)).then(|| (text(parameter.parameter_key()), value.to_owned()))
    };
    given.iter().filter_map(parameter).collect()
}

fn stack(stack: &sdk::Stack) -> Stack {
    Stack {
        id: text(stack.stack_id()),
        name: text(stack.stack_name()),
        status: status(stack.stack_status().map(sdk::StackStatus::as_str)),
        parent: stack.parent_id().map(str::to_owned),
        root: text(stack.root_id().or(stack.stack_id())),
        updated_at: time(stack.last_updated_time()),
        parameters: parameters(stack.parameters()),
        change_set: stack.change_set_id().map(str::to_owned),
        is_force_deleted: stack.deletion_mode() == Some(&DeletionMode::ForceDeleteStack),
        retains_except_on_create: stack.retain_except_on_create().unwrap_or(false),
    }
}

/// The SDK has three types with these fields, and no trait for them.
macro_rules! resource {
    ($it:expr, $stack_id:expr, $time:ident) => {
        StackResource {
            stack_id: $stack_id,
            logical_id: text($it.logical_resource_id()),
            physical_id: text($it.physical_resource_id()),
            is_nested_stack: $it.resource_type() == Some("AWS::CloudFormation::Stack"),
            resource_type: text($it.resource_type()),
            status: status($it.resource_status().map(ResourceStatus::as_str)),
            reason: text($it.resource_status_reason()),
            time: time($it.$time()).unwrap_or(UNIX_EPOCH),
        }
    };
}

impl Aws {
    pub(super) async fn read_stacks(&self, need: StackNeed, into: &mut StackReads) -> Result<(), Fault> {
        let (client, caller) = (&self.cloudformation, &self.caller);
        match need {
            StackNeed::Description(id) => {
                let send = || client.describe_stacks().stack_name(&id).send();
                let reply = unless_unknown(caller.read("DescribeStacks", Bucket::Stacks, send).await)?;
                into.descriptions.insert(id, reply.and_then(|reply| reply.stacks().first().map(stack)));
            }
            StackNeed::Resource { stack, logical_id } => {
                let found = self.stack_resources(Some(&stack), Some(&logical_id), None).await?;
                let found = found.into_iter().find(|resource| resource.logical_id == logical_id);
                into.resource.insert((stack, logical_id), found);
            }
            StackNeed::Declaration(physical_id) => {
                let found = self.stack_resources(None, None, Some(&physical_id)).await?;
                into.declarations.insert(physical_id, found.first().cloned());
                // The reply has the stack's other resources too, which saves a call for each service.
                let live = found.into_iter().filter(|it| it.status != Status::DeleteComplete);
                into.declarations.extend(live.map(|it| (it.physical_id.clone(), Some(it))));
            }
            StackNeed::Resources(stack) => {
                let listed = self.list_stack_resources(&stack).await?;
                into.resources.insert(stack, listed);
            }
            StackNeed::Events(stack) => {
                let token = into.events.get(&stack).and_then(|events| events.next_page.clone());
                let send =
                    || client.describe_stack_events().stack_name(&stack).set_next_token(token.clone()).send();
                let reply = caller.read("DescribeStackEvents", Bucket::Stacks, send).await?;
                let events = into.events.entry(stack.clone()).or_default();
                events
                    .read
                    .extend(reply.stack_events().iter().map(|it| resource!(it, stack.clone(), timestamp)));
                events.next_page = reply.next_token.filter(|token| !token.is_empty());
            }
            StackNeed::Template(stack) => {
                let template = self.template(&stack, None).await?;
                into.templates.insert(stack, template.map(Template::into_policies));
            }
            StackNeed::ChangeSet(id) => {
                let change_set = self.change_set(&id).await?;
                into.change_sets.insert(id, change_set);
            }
        }
        Ok(())
    }

    /// Every stack that hasn't been deleted. One call shows many, and none of their parameters.
    pub async fn live_stacks(&self) -> Result<Vec<StackSummary>, Fault> {
        let live = sdk::StackStatus::values().iter().filter(|word| **word != "DELETE_COMPLETE");
        let live = live.map(|word| sdk::StackStatus::from(*word)).collect();
        let request = &self.cloudformation.list_stacks().set_stack_status_filter(Some(live));
        let summary = |it: &sdk::StackSummary| StackSummary {
            id: text(it.stack_id()),
            status: status(it.stack_status().map(sdk::StackStatus::as_str)),
            root: text(it.root_id().or(it.stack_id())),
        };
        pages(|token| async move {
            let send = || request.clone().set_next_token(token.clone()).send();
            let reply = self.caller.read("ListStacks", Bucket::Stacks, send).await?;
            Ok((reply.stack_summaries().iter().map(summary).collect(), reply.next_token))
        })
        .await
    }

    /// At most 100, in no stated order.
    async fn stack_resources(
        &self,
        stack: Option<&String>,
        logical_id: Option<&String>,
        physical_id: Option<&String>,
    ) -> Result<Vec<StackResource>, Fault> {
        let request = self
            .cloudformation
            .describe_stack_resources()
            .set_stack_name(stack.cloned())
            .set_logical_resource_id(logical_id.cloned())
            .set_physical_resource_id(physical_id.cloned());
        let reply = self.caller.read("DescribeStackResources", Bucket::Stacks, || request.clone().send());
        let found = unless_unknown(reply.await)?.and_then(|reply| reply.stack_resources).unwrap_or_default();
        Ok(found.iter().map(|it| resource!(it, text(it.stack_id()), timestamp)).collect())
    }

    async fn list_stack_resources(&self, stack: &str) -> Result<Vec<StackResource>, Fault> {
        let request = &self.cloudformation.list_stack_resources().stack_name(stack);
        pages(|token| async move {
            let send = || request.clone().set_next_token(token.clone()).send();
            let reply = self.caller.read("ListStackResources", Bucket::Stacks, send).await?;
            let listed = reply.stack_resource_summaries().iter();
            Ok((
                listed.map(|it| resource!(it, stack.to_owned(), last_updated_timestamp)).collect(),
                reply.next_token,
            ))
        })
        .await
    }

    /// The stack's template, or that of one of its change sets. `None` if it can't be parsed.
    pub async fn template(&self, stack: &str, change_set: Option<&str>) -> Result<Option<Template>, Fault> {
        let request =
            self.cloudformation.get_template().stack_name(stack).template_stage(TemplateStage::Processed);
        let request = request.set_change_set_name(change_set.map(str::to_owned));
        let reply = self.caller.read("GetTemplate", Bucket::Stacks, || request.clone().send()).await?;
        Ok(reply.template_body().and_then(Template::parse))
    }
}
