//! An answer that is kept only once several passes in a row have given it.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::model::freshness::AGREEING_LOOKS;

#[derive(Clone, Serialize, Deserialize)]
pub struct Agreement<T> {
    answer: T,
    passes: u32,
    last_pass: SystemTime,
    is_settled: bool,
}

impl<T: PartialEq> Agreement<T> {
    /// Adds the `answer` of the pass that began at `now` to the `earlier` ones. It isn't settled until
    /// reads have had time to catch up, which `is_fresh` says.
    pub fn with(earlier: Option<&Self>, answer: T, is_fresh: bool, now: SystemTime) -> Self {
        let agreeing = earlier.filter(|earlier| earlier.answer == answer);
        let passes = agreeing.map_or(1, |earlier| earlier.passes + u32::from(earlier.last_pass != now));
        Self { answer, passes, last_pass: now, is_settled: is_fresh && passes >= AGREEING_LOOKS }
    }

    pub fn settled(&self) -> Option<&T> {
        self.is_settled.then_some(&self.answer)
    }
}
