//! Reading CloudFormation's change sets.

use std::time::UNIX_EPOCH;

use aws_sdk_cloudformation::operation::describe_change_set::DescribeChangeSetOutput;
use aws_sdk_cloudformation::types::{
    self as sdk, ChangeAction, ChangeSetStatus, ExecutionStatus, PolicyAction, Replacement,
};
use serde_json::Value;

use super::Aws;
use super::call::Bucket;
use super::convert::text;
use super::paging::pages;
use super::stacks::{parameters, time, unless_unknown};
use crate::model::fault::Fault;
use crate::model::stacks::{ChangeSet, Proposal, RemovedResource, ResourceChange};

fn changes(pages: &[DescribeChangeSetOutput]) -> impl Iterator<Item = &sdk::ResourceChange> {
    pages.iter().flat_map(|page| page.changes()).filter_map(sdk::Change::resource_change)
}

fn removal(change: &sdk::ResourceChange) -> Option<RemovedResource> {
    (change.action() == Some(&ChangeAction::Remove)).then(|| RemovedResource {
        logical_id: text(change.logical_resource_id()),
        physical_id: text(change.physical_resource_id()),
        is_retained: match change.policy_action() {
            Some(PolicyAction::Delete) => Some(false),
            Some(PolicyAction::Retain) => Some(true),
            _ => None,
        },
    })
}

fn resource_change(change: &sdk::ResourceChange) -> (String, ResourceChange) {
    let properties = |context: Option<&str>| {
        let mut resource: Value = serde_json::from_str(context?).ok()?;
        resource.get_mut("Properties").map(Value::take)
    };
    let converted = ResourceChange {
        is_removal: change.action() == Some(&ChangeAction::Remove),
        is_replacement: match change.replacement() {
            Some(Replacement::Conditional) => None,
            replacement => Some(replacement == Some(&Replacement::True)),
        },
        nested: change.change_set_id().map(str::to_owned),
        values: [change.before_context(), change.after_context()]
            .map(|it| properties(it).unwrap_or_default()),
    };
    (text(change.logical_resource_id()), converted)
}

fn defect(set: &DescribeChangeSetOutput) -> Option<String> {
    let reason = text(set.status_reason());
    // CloudFormation fails a change set that would do nothing.
    let is_empty =
        reason.contains("didn't contain changes") || reason.contains("No updates are to be performed");
    match (set.status(), set.execution_status()) {
        (Some(ChangeSetStatus::Failed), _) if is_empty => None,
        // A nested stack's is UNAVAILABLE, because only its root's can be executed.
        (
            Some(ChangeSetStatus::CreateComplete),
            Some(ExecutionStatus::Available | ExecutionStatus::Unavailable) | None,
        ) => None,
        (Some(ChangeSetStatus::CreateComplete), Some(execution)) => Some(execution.to_string()),
        (status, _) => {
            Some(format!("{} {reason}", text(status.map(ChangeSetStatus::as_str))).trim().to_owned())
        }
    }
}

impl Aws {
    pub(super) async fn change_set(&self, id: &str) -> Result<Option<ChangeSet>, Fault> {
        let pages = self.change_set_pages(id, None, false).await?;
        Ok(pages.first().map(|first| ChangeSet {
            created_at: time(first.creation_time()).unwrap_or(UNIX_EPOCH),
            removals: changes(&pages).filter_map(removal).collect(),
        }))
    }

    /// `name` can be an id, which needs no `stack`.
    pub async fn proposal(
        &self,
        name: &str,
        stack: Option<&str>,
        with_values: bool,
    ) -> Result<Option<Proposal>, Fault> {
        let pages = self.change_set_pages(name, stack, with_values).await?;
        Ok(pages.first().map(|first| Proposal {
            id: text(first.change_set_id()),
            stack_id: text(first.stack_id()),
            defect: defect(first),
            parameters: parameters(first.parameters()),
            changes: changes(&pages).map(resource_change).collect(),
        }))
    }

    /// Empty if there is no such change set.
    async fn change_set_pages(
        &self,
        name: &str,
        stack: Option<&str>,
        with_values: bool,
    ) -> Result<Vec<DescribeChangeSetOutput>, Fault> {
        let request = self.cloudformation.describe_change_set().change_set_name(name);
        let request = &request
            .set_stack_name(stack.map(str::to_owned))
            .set_include_property_values(with_values.then_some(true));
        let read = pages(|token| async move {
            let send = || request.clone().set_next_token(token.clone()).send();
            let mut reply = self.caller.read("DescribeChangeSet", Bucket::Stacks, send).await?;
            let next = reply.next_token.take();
            Ok((vec![reply], next))
        });
        Ok(unless_unknown(read.await)?.unwrap_or_default())
    }
}
