//! Finding the groups that a Delete left running. Their providers may have gone, so only the tag leads to them.

use aws_sdk_autoscaling::types::Filter;

use super::call::Bucket;
use super::paging::pages;
use super::{Aws, convert};
use crate::model::fault::Fault;
use crate::model::resources::Group;
use crate::stored::drain_record::NOTE_KEY;

impl Aws {
    pub(super) async fn noted_groups(&self) -> Result<Vec<Group>, Fault> {
        let has_note = Filter::builder().name("tag-key").values(NOTE_KEY).build();
        let request = &self.scaling.describe_auto_scaling_groups().filters(has_note);
        pages(|token| async move {
            let send = || request.clone().set_next_token(token.clone()).send();
            let reply = self.caller.read("DescribeAutoScalingGroups", Bucket::AutoScaling, send).await?;
            Ok((reply.auto_scaling_groups().iter().filter_map(convert::group).collect(), reply.next_token))
        })
        .await
    }
}
