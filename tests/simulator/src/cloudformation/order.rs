//! Works through resources in dependency order, with independent ones side by side.

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::template::Resource;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    /// What a resource depends on comes first. After a failure nothing more is started.
    Build,
    /// What depends on a resource comes first. A failure leaves what it depends on alone.
    Teardown,
}

/// Calls `work` with the index of each resource, and says whether every call succeeded.
pub(super) async fn in_order<F: Future<Output = bool>>(
    resources: &[Resource],
    order: Order,
    work: impl Fn(usize) -> F,
) -> bool {
    let waits_for = |index: usize, other: usize| {
        let (dependent, dependency) = if order == Order::Build { (index, other) } else { (other, index) };
        resources[dependent].depends_on.contains(&resources[dependency].logical_id)
    };
    let mut waiting: Vec<_> = (0..resources.len()).collect();
    let mut unfinished = waiting.clone();
    let mut running = FuturesUnordered::new();
    let mut failed = false;
    loop {
        if !failed || order == Order::Teardown {
            let is_ready = |index: &mut usize| !unfinished.iter().any(|other| waits_for(*index, *other));
            for index in waiting.extract_if(.., is_ready) {
                let work = work(index);
                running.push(async move { (index, work.await) });
            }
        }
        match running.next().await {
            Some((index, true)) => unfinished.retain(|other| *other != index),
            Some((_, false)) => failed = true,
            None => break,
        }
    }
    assert!(failed || waiting.is_empty(), "the template has a circular dependency");
    !failed
}
