//! Reads that take many calls. One is whole or it fails: a part that is missing never passes for empty.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::call::{CALLS_AT_ONCE, may_pass};
use crate::model::fault::Fault;

/// Gathers every page of a list.
pub async fn pages<T, Page>(page: impl Fn(Option<String>) -> Page) -> Result<Vec<T>, Fault>
where
    Page: Future<Output = Result<(Vec<T>, Option<String>), Fault>>,
{
    let (mut all, mut token, progress) = (Vec::new(), None, Progress::default());
    loop {
        let (items, next) = progress.read(|| page(token.clone())).await?;
        all.extend(items);
        token = next.filter(|next| !next.is_empty());
        if token.is_none() {
            return Ok(all);
        }
    }
}

/// Reads `names` in batches, side by side.
pub async fn batches<T, Batch>(
    names: impl IntoIterator<Item = String>,
    size: usize,
    batch: impl Fn(Vec<String>) -> Batch,
) -> Result<Vec<T>, Fault>
where
    Batch: Future<Output = Result<Vec<T>, Fault>>,
{
    let mut names = names.into_iter();
    let chunks = std::iter::from_fn(|| {
        Some(Vec::from_iter(names.by_ref().take(size))).filter(|chunk| !chunk.is_empty())
    });
    let (batch, progress) = (&batch, &Progress::default());
    let read = |chunk: Vec<String>| progress.read(move || batch(chunk.clone()));
    stream::iter(Vec::from_iter(chunks)).map(read).buffered(CALLS_AT_ONCE).try_concat().await
}

/// Until a part has been read, a failure loses nothing and is reported at once. After that it would
/// lose the other parts, so the one that failed is tried again, after a timeout too.
#[derive(Default)]
struct Progress {
    has_read_some: AtomicBool,
}

impl Progress {
    async fn read<T, Part>(&self, part: impl FnMut() -> Part) -> Result<T, Fault>
    where
        Part: Future<Output = Result<T, Fault>>,
    {
        let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_secs(1)).with_max_times(3);
        let is_worth_retrying = |fault: &Fault| may_pass(fault) && self.has_read_some.load(Ordering::Relaxed);
        let read = part.retry(backoff).when(is_worth_retrying).await?;
        self.has_read_some.store(true, Ordering::Relaxed);
        Ok(read)
    }
}
