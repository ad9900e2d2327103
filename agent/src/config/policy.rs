//! The `[policy]` table, and what it means for the sandbox and the list of tools.

mod http;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rune_sandbox::{Access, Hint, HttpEntry, Limits, Policy, Protection, Sandbox, Toolchain};
use serde::{Deserialize, Serialize};

use super::{Config, ConfigError, DEFAULT_TIMEOUT_SECS};
use crate::base::checkout::top_of;
use crate::base::secrets::Secret;
use crate::base::tool_info::{self, Needs};

/// In order of what each lets a run do, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Only what the lists name.
    Allowlist,
    /// The same, and whatever else a person approves.
    Confirm,
    /// Anything, with no sandbox.
    Unrestricted,
}

/// The `[policy]` table. Relative paths start at the workspace, and for a limit, zero is none.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct PolicyConfig {
    /// `allowlist`, `unrestricted`, or `confirm`, which asks if somebody is there.
    pub mode: Mode,
    /// Unset, each tool is offered once the policy gives it something to do.
    pub allowed_tools: Option<Vec<String>>,
    /// Names, paths, argument prefixes, or `*`.
    pub allowed_commands: Vec<String>,
    /// Hosts, `*.suffix`, addresses or `*`, each with an optional port.
    pub allowed_domains: Vec<String>,
    /// Hosts that are open for some requests only. A preset stands here as its entries.
    #[serde(deserialize_with = "http::entries")]
    pub http: Vec<HttpEntry>,
    /// Values for the credentials of `http`, from a front end that has no variables.
    #[serde(skip)]
    pub(super) tokens: BTreeMap<String, Secret>,
    /// Refused system calls to let through, or `*`.
    pub allowed_syscalls: Vec<String>,
    /// Readable paths.
    pub allowed_paths_ro: Vec<PathBuf>,
    /// Writable paths. `.` is the workspace.
    pub allowed_paths_rw: Vec<PathBuf>,
    /// Readable files.
    pub allowed_files_ro: Vec<PathBuf>,
    /// Writable files.
    pub allowed_files_rw: Vec<PathBuf>,
    /// Closed, also inside the workspace.
    pub denied_paths: Vec<PathBuf>,
    /// Whether the workspace may be written.
    pub mount_pwd: bool,
    /// A writable folder that serves as `HOME`.
    pub mount_home: Option<PathBuf>,
    /// Variables that commands inherit.
    pub pass_env: Vec<String>,
    /// Installed toolchains that commands may use.
    pub toolchains: Vec<Toolchain>,
    /// Protections that the host may lack.
    pub allow_missing: Vec<Protection>,
    /// Memory for one command's processes together. 0 is no limit.
    pub max_memory_mb: u64,
    /// Processes of one command. 0 is no limit.
    pub max_pids: u64,
    /// Temporary files. 0 is no limit.
    pub max_tmp_mb: u64,
    /// What `fetch_url` reads of a page.
    pub fetch_max_size_kb: u64,
}

impl Default for PolicyConfig {
    fn default() -> Self {
        let limits = Limits::default();
        Self {
            mode: Mode::Allowlist,
            allowed_tools: None,
            allowed_commands: Vec::new(),
            allowed_domains: Vec::new(),
            http: Vec::new(),
            tokens: BTreeMap::new(),
            allowed_syscalls: Vec::new(),
            allowed_paths_ro: Vec::new(),
            allowed_paths_rw: Vec::new(),
            allowed_files_ro: Vec::new(),
            allowed_files_rw: Vec::new(),
            denied_paths: Vec::new(),
            mount_pwd: false,
            mount_home: None,
            pass_env: Vec::new(),
            toolchains: Vec::new(),
            allow_missing: Vec::new(),
            max_memory_mb: limits.memory_mb,
            max_pids: limits.pids,
            max_tmp_mb: limits.tmp_mb,
            fetch_max_size_kb: 128,
        }
    }
}

impl PolicyConfig {
    /// `Ok` if the model gets this tool; else the setting that would offer it.
    pub(crate) fn offers(&self, tool: &str) -> Result<(), Hint> {
        let needs = |granted: bool, fix: Hint| if granted { Ok(()) } else { Err(fix) };
        if self.mode == Mode::Unrestricted {
            return Ok(());
        }
        if let Some(list) = &self.allowed_tools {
            let main = tool_info::comes_with(tool);
            let names_it = |name: &String| {
                [tool, main, "*"].contains(&name.as_str()) || tool_info::covers(name, tool)
            };
            return needs(list.iter().any(names_it), Hint::TOOL.with(main));
        }
        // Whoever configures an MCP server, or adds a front end's tool, wants it offered.
        match tool_info::find(tool).map_or(Needs::Nothing, |info| info.needs) {
            Needs::Nothing => Ok(()),
            Needs::Command => needs(!self.allowed_commands.is_empty(), Hint::COMMAND.with("NAME")),
            Needs::Domain => needs(self.has_network(), Hint::DOMAIN.with("HOST")),
            Needs::WritablePath => needs(self.has_writable_path(), Hint::WRITE),
        }
    }

    fn has_network(&self) -> bool {
        !self.allowed_domains.is_empty() || self.http.iter().any(|entry| !entry.allow.is_empty())
    }

    fn has_writable_path(&self) -> bool {
        let listed = !self.allowed_paths_rw.is_empty() || !self.allowed_files_rw.is_empty();
        listed || self.mount_pwd || self.mount_home.is_some()
    }
}

impl Config {
    /// The user's bound on the model's commands and jobs, if there is one.
    pub(crate) fn command_timeout(&self) -> Option<u64> {
        let is_set = self.origins.sets_timeout || self.timeout_secs != DEFAULT_TIMEOUT_SECS;
        is_set.then_some(self.timeout_secs)
    }

    /// Whether this tool lets the model run the `verify` command, and so has work with no grant.
    pub(crate) fn verify_needs(&self, tool: &str) -> bool {
        self.verify.is_some() && tool_info::comes_with(tool) == tool_info::EXECUTE_CMD.name
    }

    /// Whether a run could change any part of its workspace.
    pub fn can_write_workspace(&self) -> bool {
        let policy = self.sandbox_policy();
        let granted = policy.write_paths.iter().chain(&policy.home);
        let mut real = granted.map(|path| path.canonicalize().unwrap_or(path.clone()));
        policy.unrestricted
            || real
                .any(|path| path.starts_with(&self.workspace) || self.workspace.starts_with(path))
    }

    /// Refuses a file for the model if a link in the checkout leads it to where the policy lets no
    /// run read.
    pub fn check_input(&self, path: &Path) -> Result<(), ConfigError> {
        let checkout = top_of(&self.workspace).unwrap_or(&self.workspace);
        let refuse = |why: String| ConfigError(format!("can't read {}: {why}", path.display()));
        let absolute = std::path::absolute(path).map_err(|error| refuse(error.to_string()))?;
        let is_planted = |step: &Path| {
            let real_folder = || step.parent()?.canonicalize().ok();
            step.is_symlink() && real_folder().is_some_and(|real| real.starts_with(checkout))
        };
        if !absolute.ancestors().any(is_planted) {
            return Ok(());
        }
        let sandbox =
            Sandbox::new(self.sandbox_policy()).map_err(|error| refuse(error.to_string()))?;
        let checked = sandbox.check_path(&absolute, Access::Read);
        checked.map_err(|denial| {
            refuse(format!("it leads through a link in the checkout, and {denial}"))
        })
    }

    /// The policy as the sandbox takes it, but for `policy.http`. For commands and fetches, take
    /// [`Self::sandbox`].
    pub fn sandbox_policy(&self) -> Policy {
        let policy = &self.policy;
        let resolve = |lists: &[&Vec<PathBuf>]| -> Vec<PathBuf> {
            lists.iter().copied().flatten().map(|path| self.resolve(path)).collect()
        };
        let mut write_paths = resolve(&[&policy.allowed_paths_rw, &policy.allowed_files_rw]);
        if policy.mount_pwd {
            write_paths.push(self.workspace.clone());
        }
        Policy {
            workspace: self.workspace.clone(),
            unrestricted: policy.mode == Mode::Unrestricted,
            read_paths: resolve(&[&policy.allowed_paths_ro, &policy.allowed_files_ro]),
            write_paths,
            denied_paths: resolve(&[&policy.denied_paths]),
            reference_paths: [&self.origins.reference_paths[..], &self.origins.dependencies]
                .concat(),
            secret_paths: [&self.origins.files_with_keys[..], &self.credential_files()].concat(),
            protected_paths: self.origins.files.clone(),
            home: policy.mount_home.as_deref().map(|path| self.resolve(path)),
            commands: policy.allowed_commands.clone(),
            domains: policy.allowed_domains.clone(),
            syscalls: policy.allowed_syscalls.clone(),
            pass_env: policy.pass_env.clone(),
            empty_environment: false,
            toolchains: policy.toolchains.clone(),
            allow_missing: policy.allow_missing.clone(),
            limits: Limits {
                memory_mb: policy.max_memory_mb,
                pids: policy.max_pids,
                tmp_mb: policy.max_tmp_mb,
            },
        }
    }
}
