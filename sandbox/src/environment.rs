//! The variables that commands see.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::paths::{Level, resolve, resolve_with_links};
use crate::plan::Plan;
use crate::{Hint, Policy, Wording};

/// Stands for the scratch folder in the value of one of the plan's extra variables.
pub(crate) const SCRATCH: &str = "{scratch}";
/// Stands for the proxy's port on 127.0.0.1 in any value. Only the warden knows it.
pub(crate) const PROXY_PORT: &str = "{rune_proxy_port}";
/// Tells the warden what `NO_PROXY` is to hold, in place of [`LOOPBACK`]. Commands don't see it.
pub(crate) const DIRECT_HOSTS: &str = "RUNE_DIRECT_HOSTS";
/// Bypasses the proxy, since that is where a command's own servers are.
pub(crate) const LOOPBACK: &str = "localhost,127.0.0.1,::1";

const HARMLESS: [&str; 7] = ["LANG", "LC_ALL", "LC_CTYPE", "LOGNAME", "TERM", "TZ", "USER"];
const STANDARD_PATH: [&str; 6] =
    ["/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin"];

pub(crate) type Variables = BTreeMap<OsString, OsString>;

pub(crate) fn for_commands(policy: &Policy, plan: &Plan, scratch: &Path) -> Variables {
    if policy.unrestricted && policy.empty_environment {
        return Variables::new();
    }
    if policy.unrestricted {
        let passed = |name: &OsString| policy.pass_env.iter().any(|passed| name == passed.as_str());
        let inherited =
            |name: &OsString| !name.as_encoded_bytes().starts_with(b"RUNE_") || passed(name);
        let mut variables: Variables = env::vars_os().filter(|(name, _)| inherited(name)).collect();
        variables.extend(policy.home.iter().map(|home| ("HOME".into(), home.into())));
        return variables;
    }
    let inherit = |name: &str| Some((name.into(), env::var_os(name)?));
    let mut variables = Variables::from([
        ("HOME".into(), policy.home.as_deref().map_or_else(|| scratch.to_owned(), resolve).into()),
        ("LANG".into(), "C.UTF-8".into()),
        ("TMPDIR".into(), scratch.into()),
    ]);
    variables.extend(HARMLESS.into_iter().filter_map(inherit));
    for (name, value) in &plan.extras.variables {
        variables.insert(name.clone(), fill(value, SCRATCH, &scratch.to_string_lossy()));
    }
    variables.extend(policy.pass_env.iter().filter_map(|name| inherit(name)));
    for value in variables.values_mut() {
        *value = plan.conceal(std::mem::take(value));
    }
    for (name, value) in &plan.extras.overrides {
        variables.insert(name.clone(), fill(value, SCRATCH, &scratch.to_string_lossy()));
    }
    variables.insert("PATH".into(), search_path(policy, plan));
    variables
}

/// Lines run in bash where there is one, else in `/bin/sh`.
pub(crate) fn bash() -> Option<&'static Path> {
    let usual = ["/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash"];
    usual.into_iter().map(Path::new).find(|path| path.is_file())
}

/// Replaces a placeholder.
pub(crate) fn fill(value: &OsString, placeholder: &str, with: &str) -> OsString {
    value.to_str().map_or_else(|| value.clone(), |text| text.replace(placeholder, with).into())
}

/// Real, readable folders that no command can write to: else an allowed name could be made to mean
/// anything.
fn search_path(policy: &Policy, plan: &Plan) -> OsString {
    let inherited = env::var_os("PATH").unwrap_or_default();
    let granted =
        policy.read_paths.iter().filter(|path| !resolve(path).starts_with(&plan.workspace));
    let candidates = (plan.extras.search_path.iter().cloned())
        .chain(env::split_paths(&inherited))
        .chain(STANDARD_PATH.map(PathBuf::from))
        .chain(granted.cloned());
    let mut folders = Vec::new();
    for folder in candidates.filter(|folder| folder.is_absolute()).map(|folder| resolve(&folder)) {
        let safe = plan.rules.level(&folder) == Level::Read && !holds_writable(plan, &folder);
        if safe
            && folder.is_dir()
            && env::join_paths([&folder]).is_ok()
            && !folders.contains(&folder)
        {
            folders.push(folder);
        }
    }
    // An empty PATH would mean the current folder.
    let path = env::join_paths(folders).unwrap_or_default();
    if path.is_empty() { "/nonexistent".into() } else { path }
}

/// A warning for each allowed program that only a closed folder on Rune's own `PATH` holds, as
/// `~/.cargo/bin` does.
pub(crate) fn closed_programs(policy: &Policy, plan: &Plan, wording: Wording) -> Vec<String> {
    let inherited = env::var_os("PATH").unwrap_or_default();
    let open = LazyCell::new(|| search_path(policy, plan));
    let find = |path: &OsString, name: &str| {
        env::split_paths(path).find(|folder| folder.is_absolute() && folder.join(name).is_file())
    };
    let names = policy.commands.iter().filter_map(|entry| entry.split_whitespace().next());
    let mut warnings = Vec::new();
    for name in names.filter(|name| !name.contains('/')).collect::<BTreeSet<_>>() {
        if let Some(folder) = find(&inherited, name)
            && plan.rules.level(&resolve(&folder)) == Level::Closed
            && find(&open, name).is_none()
        {
            warnings.push(format!(
                "commands can't run {name}, since {} is closed to them; for a language's tools {}, \
                 and for others {}",
                folder.display(),
                Hint::new("policy.toolchains", "toolchain").with("NAME").as_advice(wording),
                Hint::READ.with(folder.display()).as_advice(wording),
            ));
        }
    }
    warnings
}

/// Rune's `LD_LIBRARY_PATH`, for a warden. That starts unconfined, so it must load nothing that a
/// command wrote.
pub(crate) fn library_path(plan: &Plan) -> Option<OsString> {
    let inherited = env::var_os("LD_LIBRARY_PATH")?;
    let is_writable = |path: &PathBuf| plan.rules.level(path) == Level::Write;
    let folders =
        env::split_paths(&inherited).filter(|folder| folder.is_absolute()).filter_map(|folder| {
            let (real, links) = resolve_with_links(&folder);
            (!links.iter().chain([&real]).any(is_writable) && !holds_writable(plan, &real))
                .then_some(real)
        });
    env::join_paths(folders).ok().filter(|path| !path.is_empty())
}

fn holds_writable(plan: &Plan, folder: &Path) -> bool {
    plan.rules
        .boundaries()
        .any(|(path, rule)| rule.level == Level::Write && path.parent() == Some(folder))
}

/// `HOME`, and the account's own home where a CI system has moved `HOME` away from it.
pub(crate) fn real_homes() -> Vec<PathBuf> {
    let uid = nix::unistd::geteuid().to_string();
    let accounts = std::fs::read_to_string("/etc/passwd").unwrap_or_default();
    let mut entries = accounts.lines().map(|line| line.split(':').collect::<Vec<_>>());
    let own = entries.find(|fields| fields.get(2) == Some(&uid.as_str()));
    let own = own.and_then(|fields| fields.get(5).map(PathBuf::from));
    let mut homes: Vec<_> = env::var_os("HOME").map(PathBuf::from).into_iter().chain(own).collect();
    homes.retain(|home| home.is_absolute());
    homes.dedup();
    homes
}
