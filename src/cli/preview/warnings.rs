//! Mistakes in a template that no request would fail over.

use super::deployment::{ASSOCIATION, Resource};
use crate::model::spec::Kind;
use crate::plan::Declarations;

/// Whether it is a custom resource that force-deletes a group, as those of AWS's samples do.
pub fn is_force_deleter(resource: &Resource) -> bool {
    let resource_type = resource.resource_type().to_lowercase();
    let properties = resource.declaration()["Properties"].to_string().to_lowercase();
    let is_named_so = ["asgdestroyer", "asgforcedelete"].iter().any(|name| resource_type.contains(name));
    resource_type.starts_with("custom::")
        && (is_named_so
            || properties.contains("deleteautoscalinggroup") && properties.contains("forcedelete"))
}

/// For a resource that the stack has, or will have.
pub fn force_deleter(resource: &Resource) -> Option<String> {
    (is_force_deleter(resource) && resource.keeps(Declarations::deletion_policy) != Some(true)).then(|| {
        format!(
            "{} ({}) force-deletes a group on its Delete, which kills the tasks that a drain would wait for: \
             deploy it with DeletionPolicy: Retain, and then remove it",
            resource.name(),
            resource.resource_type()
        )
    })
}

/// For a resource of the template that a change set deploys.
pub fn retention(resource: &Resource) -> Option<String> {
    let loss = match resource.kind()? {
        Kind::Providers => "a group that goes is never drained",
        Kind::Settings | Kind::Service => "what it changed is never put back",
    };
    let deletion = (resource.keeps(Declarations::deletion_policy) == Some(true)).then_some("DeletionPolicy");
    let replace =
        (resource.keeps(Declarations::replace_policy) == Some(true)).then_some("UpdateReplacePolicy");
    let policies = Vec::from_iter(deletion.into_iter().chain(replace)).join(" and ");
    let instead =
        if resource.kind() == Some(Kind::Providers) { ", and use OnDelete to keep a fleet" } else { "" };
    (!policies.is_empty()).then(|| {
        format!(
            "{} is retained by its {policies}, so it gets no Delete and {loss}: remove that{instead}",
            resource.name()
        )
    })
}

/// For a resource that a change set removes, and that no policy retains.
pub fn removal(resource: &Resource) -> Option<String> {
    let emptied = || {
        format!(
            "deleting {} empties its cluster's list of providers, and this preview doesn't show that: deploy it \
             with DeletionPolicy: Retain first",
            resource.name()
        )
    };
    force_deleter(resource).or_else(|| (resource.resource_type() == ASSOCIATION).then(emptied))
}
