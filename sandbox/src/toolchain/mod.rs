//! What `--toolchain` adds to a policy: the installed tools to read, a package cache, and variables.
//!
//! Tools are found by looking at `PATH` and the usual variables. None of them is run for that.

mod cache;
mod credentials;
mod grants;
mod languages;

pub(crate) use cache::{Seed, plant};

use self::grants::Grants;
use crate::plan::Extras;
use crate::{Policy, Toolchain};

/// Name the certificates of a company's own authority, without which its mirrors can't be used.
const CERTIFICATE_VARIABLES: &[&str] = &[
    "CARGO_HTTP_CAINFO",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
];

/// The additions for the policy's toolchains, and warnings about what couldn't be granted.
pub(crate) fn extras(policy: &Policy) -> (Extras, Vec<String>) {
    if policy.toolchains.is_empty() || policy.unrestricted {
        return Default::default();
    }
    let mut grants = Grants::new(policy);
    for (position, toolchain) in policy.toolchains.iter().enumerate() {
        match toolchain {
            _ if policy.toolchains[..position].contains(toolchain) => {}
            Toolchain::Rust => languages::rust(&mut grants),
            Toolchain::Node => languages::node(&mut grants),
            Toolchain::Python => languages::python(&mut grants),
            Toolchain::Go => languages::go(&mut grants),
            Toolchain::Java => languages::java(&mut grants),
        }
    }
    for name in CERTIFICATE_VARIABLES {
        if let Some(file) = grants::path_in(name).filter(|file| file.is_file())
            && let Some(file) = grants.read(&file)
        {
            grants.set(name, file);
        }
    }
    grants.finish()
}
