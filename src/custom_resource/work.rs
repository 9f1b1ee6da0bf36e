//! Running a request's job for one invocation: to its end, through its undo, or to a hand-off.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::clock::Clock;
use crate::custom_resource::answer::{Answer, notes_attribute};
use crate::custom_resource::request::Request;
use crate::engine::{Checkpoint, Ending, Engine, Live, Stage};
use crate::model::blocker::Blocker;
use crate::model::fault::Fault;
use crate::model::schedule::{MAX_HOPS, Schedule};
use crate::plan::{Job, Outcome};
use crate::stored::id::PhysicalId;

/// With less than this left of `ServiceTimeout`, another invocation might not answer in time.
const TIME_FOR_ANOTHER_HOP: Duration = Duration::from_secs(90);
/// No more fit in an answer, and a continuation must stay small.
const MAX_CARRIED_REMARKS: usize = 50;

pub enum Conclusion {
    Succeeded(Outcome),
    /// The cause first.
    Failed(Vec<String>),
    /// Failed, and is known to have written nothing.
    Refused(Vec<String>),
    HandedOff,
}

impl Conclusion {
    pub fn answer(self, request: &Request) -> Option<Answer> {
        let unchanged = |is_success, has_written, remarks| Answer {
            is_success,
            physical_id: request.unchanged_id(has_written),
            remarks,
            attributes: BTreeMap::new(),
        };
        Some(match self {
            Self::HandedOff => return None,
            Self::Succeeded(Outcome { generation: Some(generation), mut attributes, notes, .. }) => {
                attributes.insert("Notes".to_owned(), notes_attribute(&notes));
                let physical_id = PhysicalId::Generation(generation).to_string();
                Answer { is_success: true, physical_id, remarks: notes, attributes }
            }
            Self::Succeeded(outcome) => unchanged(true, true, outcome.notes),
            // What stopped the Create, such as a missing permission, must not also stop its rollback.
            Self::Refused(remarks) if request.follows_a_refusal() => {
                let note = "the Create wrote nothing, so there is nothing to undo".to_owned();
                unchanged(true, false, [vec![note], remarks].concat())
            }
            Self::Refused(remarks) => unchanged(false, false, remarks),
            Self::Failed(remarks) => unchanged(false, true, remarks),
        })
    }
}

pub struct Work<'a> {
    pub event: &'a Value,
    pub function_arn: &'a str,
    pub state: Checkpoint,
    pub schedule: Schedule,
    pub clock: Clock,
    pub engine: Engine<Live>,
}

impl Work<'_> {
    pub async fn run(&mut self, mut job: Box<dyn Job>) -> Conclusion {
        let conclusion = match &self.state.stage {
            Stage::Working => self.pursue(job.as_mut()).await,
            Stage::Undoing(remarks) => Conclusion::Failed(remarks.clone()),
            Stage::Answered => Conclusion::Failed(Vec::new()),
        };
        match conclusion {
            Conclusion::Succeeded(outcome) => self.follow_up(job.as_mut(), outcome).await,
            Conclusion::Failed(remarks) => self.undo(job.as_mut(), remarks).await,
            other => other,
        }
    }

    async fn pursue(&mut self, job: &mut dyn Job) -> Conclusion {
        let blockers = match self.engine.run(job).await {
            Ending::Done(outcome) => return Conclusion::Succeeded(outcome),
            Ending::Failed(blockers) => blockers,
            Ending::Unfinished(waiting) if self.schedule.can_hand_off() => {
                // It stops trying while there is still time to undo.
                let until = self.clock.now() + self.clock.until(self.schedule.answer_at) / 2;
                match self.hand_off(job, Stage::Working, until).await {
                    Ok(()) => return Conclusion::HandedOff,
                    Err(fault) => [vec![Blocker::HandOffFailed(fault)], waiting].concat(),
                }
            }
            Ending::Unfinished(waiting) => [vec![self.out_of_time()], waiting].concat(),
        };
        Conclusion::Failed(blockers.iter().map(Blocker::to_string).collect())
    }

    async fn follow_up(&mut self, job: &mut dyn Job, mut outcome: Outcome) -> Conclusion {
        let Some(mut follow_up) = job.follow_up() else { return Conclusion::Succeeded(outcome) };
        match self.pursue(follow_up.as_mut()).await {
            Conclusion::HandedOff => return Conclusion::HandedOff,
            Conclusion::Succeeded(cleanup) => outcome.notes.extend(cleanup.notes),
            Conclusion::Failed(mut remarks) | Conclusion::Refused(mut remarks) => {
                let ending = self.engine.undo(follow_up.as_mut()).await;
                self.add_obstacle(&mut remarks, ending);
                outcome.notes.push("rolled back, but could not retire all that the update added".to_owned());
                outcome.notes.extend(remarks);
            }
        }
        Conclusion::Succeeded(outcome)
    }

    /// An undo that outlasts this invocation goes on in another. If CloudFormation can't wait for that,
    /// it is answered first.
    async fn undo(&mut self, job: &mut dyn Job, mut remarks: Vec<String>) -> Conclusion {
        let ending = self.engine.undo(job).await;
        let has_written = self.state.hops > 0 || self.engine.backend.aws.may_have_written;
        if has_written && matches!(ending, Ending::Unfinished(_)) && self.state.hops < MAX_HOPS {
            let can_wait = self.clock.until(self.state.deadline) > TIME_FOR_ANOTHER_HOP;
            let stage = match can_wait {
                true => Stage::Undoing(remarks.iter().take(MAX_CARRIED_REMARKS).cloned().collect()),
                false => Stage::Answered,
            };
            let until = self.clock.now() + self.clock.until(self.schedule.end) / 5;
            let clock = self.clock;
            match clock.by(until, self.hand_off(job, stage, until)).await {
                Some(Ok(())) if can_wait => return Conclusion::HandedOff,
                Some(Ok(())) => {
                    let remark = "everything is still being put back as it was".to_owned();
                    remarks.insert(remarks.len().min(1), remark);
                    return Conclusion::Failed(remarks);
                }
                _ => {}
            }
        }
        self.add_obstacle(&mut remarks, ending);
        if has_written { Conclusion::Failed(remarks) } else { Conclusion::Refused(remarks) }
    }

    /// Says, after the cause, what stopped an undo.
    fn add_obstacle(&self, remarks: &mut Vec<String>, ending: Ending) {
        let obstacle = match ending {
            Ending::Done(_) => return,
            Ending::Failed(blockers) | Ending::Unfinished(blockers) => blockers.into_iter().next(),
        };
        let remark =
            format!("could not put everything back as it was: {}", obstacle.unwrap_or(self.out_of_time()));
        tracing::warn!("{remark}");
        remarks.insert(remarks.len().min(1), remark);
    }

    async fn hand_off(&mut self, job: &mut dyn Job, stage: Stage, until: SystemTime) -> Result<(), Fault> {
        let (mut next, mut event) = (self.state.clone(), self.event.clone());
        (next.hops, next.stage) = (self.state.hops + 1, stage);
        (next.memory, next.knowledge) = (job.memory(), self.engine.known.clone());
        next.write(&mut event, self.clock.now());
        self.engine.backend.aws.invoke(self.function_arn, &event, until).await?;
        tracing::info!("continuing in another invocation");
        Ok(())
    }

    fn out_of_time(&self) -> Blocker {
        Blocker::OutOfTime { limit: self.schedule.limit }
    }
}
