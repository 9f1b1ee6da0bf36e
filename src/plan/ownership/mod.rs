//! Who may change what, and why a request came.

pub mod acquire;
pub mod inquiry;
pub mod release;
pub mod search;
