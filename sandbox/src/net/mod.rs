//! Which hosts a run may reach.

mod domains;
mod egress;
mod proxy;

pub(crate) use domains::{Domains, address_denial};
pub(crate) use egress::Egress;
pub use egress::Route;
pub(crate) use proxy::serve;
