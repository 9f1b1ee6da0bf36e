//! `Custom::ClusterCapacityProviders`.

pub mod apply;
pub mod delete;
mod fate;
mod foresight;
pub mod grant;
