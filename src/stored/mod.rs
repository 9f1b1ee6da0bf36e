//! Every format that outlives an invocation. `docs/formats.md` is the reference.

pub mod claim;
pub mod drain_record;
pub mod found_draining;
pub mod id;
pub mod intent;
pub mod rollback_record;
pub mod tags;
pub mod verdict;
