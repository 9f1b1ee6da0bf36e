//! The simulator as a client sees it, through the wire protocols.

mod auto_scaling;
mod client;
mod clusters;
mod faults;
mod functions;
mod histories;
mod port;
mod services;
mod stacks;
