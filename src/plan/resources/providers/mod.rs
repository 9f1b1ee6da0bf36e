//! `Custom::ClusterCapacityProviders`.

pub mod apply;
mod cleanup;
pub mod delete;
pub mod fate;
mod foresight;
pub mod grant;
mod pre_scale;
