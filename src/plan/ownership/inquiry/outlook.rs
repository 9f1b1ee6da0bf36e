//! What the cleanup of the update under way will do to a group, as far as can be told before it.

use super::declarations::{Declarations, Policy};
use super::{Inquiry, Maker};
use crate::model::resources::Group;
use crate::model::snapshot::Snapshot;
use crate::plan::{Context, Gate};
use crate::stored::verdict::Verdict::{self, Going, MayBeGoing, Stays};
use crate::stored::verdict::{Doubt, Keeper};

impl Inquiry {
    /// It says that the group stays unless there is a sign that it goes. A nested stack that the update
    /// hasn't reached gives none.
    pub fn outlook_for_group(
        &mut self,
        group: &Group,
        is_replaced: bool,
        world: &Snapshot,
        me: &Context,
    ) -> Gate<Verdict> {
        let Some((stack_id, logical_id)) = group.tagged.declared_by().zip(group.tagged.declared_as()) else {
            return Ok(Stays(Keeper::NoStack));
        };
        if group.is_undeletable {
            return Ok(Stays(Keeper::DeletionProtection));
        }
        if self.maker_of_group(group, world, me)? != Maker::ThisDeployment {
            return Ok(Stays(Keeper::OtherDeployment));
        }
        let stacks = &world.stacks;
        let Some((stack, template)) = stacks.stack(stack_id)?.zip(stacks.template(stack_id)?) else {
            return Ok(MayBeGoing(Doubt::Unparsable));
        };
        let declared = Declarations { template, stack };
        if is_replaced {
            return Ok(match declared.replace_policy(logical_id) {
                Some(Policy::Delete) => Going,
                Some(Policy::Retain | Policy::RetainExceptOnCreate) => Stays(Keeper::Policy),
                None => MayBeGoing(Doubt::Unresolved),
            });
        }
        if declared.includes(logical_id) != Some(false) {
            return Ok(Stays(Keeper::NotDeleted));
        }
        let change_set = stack.change_set.as_deref().map(|id| stacks.change_set(id)).transpose()?.flatten();
        let removal =
            change_set.into_iter().flat_map(|it| &it.removals).find(|it| it.physical_id == group.name());
        Ok(match removal.and_then(|it| it.is_retained) {
            Some(true) => Stays(Keeper::Policy),
            Some(false) => Going,
            None => MayBeGoing(Doubt::EarlierTemplate),
        })
    }
}
