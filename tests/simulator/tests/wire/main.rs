//! The simulator as a client sees it, through the wire protocols.

mod auto_scaling;
mod client;
mod clusters;
mod faults;
mod functions;
mod held;
mod histories;
mod placement;
mod port;
mod services;
mod stacks;
