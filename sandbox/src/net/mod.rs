//! Which hosts a run may reach.

mod dial;
mod domains;
mod egress;
mod http;
mod proxy;
mod site;
mod splice;

pub(crate) use domains::Domains;
pub(crate) use egress::Egress;
pub use egress::Route;
pub use http::{HttpEntry, HttpRules};
pub(crate) use proxy::serve;
use site::Site;
