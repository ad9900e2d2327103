//! A sandbox's wardens. One serves command after command; another starts only when commands
//! overlap.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Mutex, OnceLock};
use std::{env, fs, io};

use nix::unistd::geteuid;

use crate::cgroup::Cgroup;
use crate::error::During;
use crate::link::Link;
use crate::paths::{Watched, exact_handle};
use crate::plan::Plan;
use crate::protocol::{Confinement, Failure, Setup};
use crate::report::Host;
use crate::shared::Shared;
use crate::{Error, Policy, Protection, Wording, environment, lock, sys};

/// Lets tests pretend to an older kernel. It can only lower the ABI, and every run that it affects
/// says so.
pub(crate) const ABI_CEILING: &str = "RUNE_TEST_LANDLOCK_ABI";

#[derive(Default)]
pub(crate) struct Pool {
    idle: Mutex<Vec<Warden>>,
    host: OnceLock<Host>,
}

pub(crate) struct Warden {
    pub(crate) link: Link,
    watched: Watched,
}

/// What a warden is made from.
#[derive(Clone, Copy)]
pub(crate) struct Recipe<'a> {
    pub(crate) policy: &'a Policy,
    pub(crate) plan: &'a Plan,
    pub(crate) scratch: &'a Path,
    /// Locked while a warden starts, so that two never make a network each.
    pub(crate) shared: &'a tokio::sync::Mutex<Shared>,
    pub(crate) wording: Wording,
}

impl Pool {
    /// What the first warden found.
    pub(crate) fn host(&self) -> Option<&Host> {
        self.host.get()
    }

    /// A warden whose rules are up to date, on a host that can enforce them.
    pub(crate) async fn take(&self, recipe: Recipe<'_>) -> Result<Warden, Error> {
        while let Some(mut warden) = self.pop() {
            if warden.link.is_alive() && warden.watched.is_unchanged() {
                return Ok(warden);
            }
        }
        let (warden, host) = self.start(recipe).await?;
        let first = self.host.get_or_init(|| host.clone());
        if !recipe.policy.unrestricted {
            host.require(recipe.policy, recipe.plan, recipe.wording)?;
            let available = |host: &Host| {
                host.findings().iter().map(|finding| finding.available).collect::<Vec<_>>()
            };
            let mut pairs = available(first).into_iter().zip(available(&host));
            if pairs.any(|(before, now)| before && !now) {
                return Err(Error::Unenforceable(
                    "this host no longer enforces what it did when the run began".into(),
                ));
            }
        }
        Ok(warden)
    }

    pub(crate) fn put_back(&self, warden: Warden) {
        const MAX_IDLE: usize = 4;
        let mut idle = lock(&self.idle);
        if idle.len() < MAX_IDLE {
            idle.push(warden);
        }
    }

    fn pop(&self) -> Option<Warden> {
        lock(&self.idle).pop()
    }

    async fn start(&self, recipe: Recipe<'_>) -> Result<(Warden, Host), Error> {
        let Recipe { policy, plan, scratch, .. } = recipe;
        let mut shared = recipe.shared.lock().await;
        exact_handle(scratch).during("the scratch folder was removed or replaced")?;
        if !policy.unrestricted && self.host().is_none() {
            sys::blank_arguments().during("can't hide Rune's arguments")?;
        }
        let mut no_namespaces =
            self.host().and_then(|host| host.abilities.namespaces.clone().err());
        loop {
            let cgroup =
                if policy.unrestricted { Err(String::new()) } else { Cgroup::new(policy.limits) };
            let cgroup_state = cgroup.as_ref().map(drop).map_err(String::clone);
            // First, so that it loads while its set-up is worked out.
            let mut link = Link::spawn(environment::library_path(plan), cgroup.ok())?;
            let confinement = (!policy.unrestricted)
                .then(|| confinement(recipe, no_namespaces.is_none(), link.cgroup()));
            let landlock_abi =
                confinement.as_ref().map_or(0, |confinement| confinement.landlock_abi);
            // Taken first, so that a change while the warden starts is noticed.
            let [without_mounts, with_mounts] =
                [false, true].map(|mounts| plan.rules.watched(mounts));
            let env = environment::for_commands(policy, plan, scratch).into_iter().collect();
            let (roles, lent) = shared.lend()?.into_parts();
            let setup = Setup { roles, env, confinement };
            match link.set_up(&setup, lent).await? {
                Ok((mut abilities, given_back)) => {
                    *shared = given_back;
                    abilities.namespaces = no_namespaces.map_or(abilities.namespaces, Err);
                    let host = Host { landlock_abi, abilities, cgroup: cgroup_state };
                    let watched = if host.has_namespaces() { with_mounts } else { without_mounts };
                    return Ok((Warden { link, watched }, host));
                }
                Err(Failure::Namespaces(why)) if no_namespaces.is_none() => {
                    no_namespaces = Some(why)
                }
                Err(Failure::Namespaces(why) | Failure::Other(why)) => {
                    return Err(io::Error::other(format!("can't set up the sandbox: {why}")).into());
                }
            }
        }
    }
}

fn confinement(
    Recipe { policy, plan, scratch, .. }: Recipe,
    try_namespaces: bool,
    cgroup: Option<&Cgroup>,
) -> Confinement {
    let mut rules = plan.rules.clone();
    rules.add_scratch(scratch);
    let foreign = |path: &Path| fs::metadata(path).is_ok_and(|found| found.uid() != 0);
    let granted = policy.write_paths.iter().chain(&policy.read_paths);
    let mut checkouts = granted.chain(&policy.home).chain([&plan.workspace]);
    Confinement {
        rules,
        scratch: scratch.to_owned(),
        domains: plan.domains.clone(),
        syscalls: policy.syscalls.clone(),
        limits: policy.limits,
        cgroup: cgroup.map(|cgroup| cgroup.path().to_owned()),
        try_namespaces,
        landlock_abi: sys::landlock_abi().min(abi_ceiling().unwrap_or(u8::MAX)),
        open_if_unsupervised: !plan.domains.is_empty()
            && policy.allow_missing.contains(&Protection::Network),
        override_modes: geteuid().is_root() && checkouts.any(|path| foreign(path)),
    }
}

pub(crate) fn abi_ceiling() -> Option<u8> {
    env::var(ABI_CEILING).ok()?.parse().ok()
}
