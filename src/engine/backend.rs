//! What the loop runs against: AWS itself, or a preview's model of it.

use std::time::SystemTime;

use futures_util::FutureExt;

use crate::aws::{Aws, Executed};
use crate::clock::Clock;
use crate::model::action::Action;
use crate::model::blocker::Blocker;
use crate::model::fault::Fault;
use crate::model::snapshot::{Need, Snapshot};

pub trait Backend: Send {
    /// A model's reads are never late, so one look is enough. It waits out no failed call either,
    /// because a person is waiting for the preview.
    const IS_MODEL: bool;

    fn now(&self) -> SystemTime;

    /// What a pass knows before its first read.
    fn recall(&self) -> Snapshot;

    fn read(&mut self, need: Need, world: &mut Snapshot) -> impl Future<Output = Result<(), Fault>> + Send;

    /// Runs the stages in order, until one has a failure or `until` comes.
    fn execute(
        &mut self,
        stages: Vec<Vec<Action>>,
        until: SystemTime,
    ) -> impl Future<Output = Executed> + Send;

    /// Lets time pass until at least `until`. `waiting` is what the job waits for, if anything.
    fn pause(
        &mut self,
        until: SystemTime,
        waiting: &[Blocker],
    ) -> impl Future<Output = Result<(), Fault>> + Send;
}

pub struct Live {
    pub aws: Aws,
    pub clock: Clock,
}

impl Backend for Live {
    const IS_MODEL: bool = false;

    fn now(&self) -> SystemTime {
        self.clock.now()
    }

    fn recall(&self) -> Snapshot {
        Snapshot::default()
    }

    async fn read(&mut self, need: Need, world: &mut Snapshot) -> Result<(), Fault> {
        self.aws.read(need, world).boxed().await
    }

    async fn execute(&mut self, stages: Vec<Vec<Action>>, until: SystemTime) -> Executed {
        self.aws.execute(stages, until).await
    }

    async fn pause(&mut self, until: SystemTime, _waiting: &[Blocker]) -> Result<(), Fault> {
        self.clock.sleep_until(until).await;
        Ok(())
    }
}
