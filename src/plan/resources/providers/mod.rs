//! `Custom::ClusterCapacityProviders`.

pub mod apply;
mod arrival;
mod cleanup;
pub mod delete;
pub mod fate;
mod foresight;
pub mod grant;
mod pre_scale;
