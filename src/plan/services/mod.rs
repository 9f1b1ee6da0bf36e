//! Keeping services up while their hosts or their providers change.

pub mod health;
pub mod moves;
pub mod outlasting;
pub mod rollouts;
pub mod room;
pub mod sizing;
pub mod vetoes;
