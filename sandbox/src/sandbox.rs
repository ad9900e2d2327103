//! A policy, ready to be enforced.

mod run;

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use url::Url;

use crate::environment::closed_programs;
use crate::net::Egress;
use crate::paths::{Files, Scratch, closed_include};
use crate::plan::Plan;
use crate::pool::{ABI_CEILING, Pool, Recipe, abi_ceiling};
use crate::report::Host;
use crate::shared::Shared;
use crate::{
    Access, Denial, Entry, Error, FileError, Finding, Grant, HostError, HttpRules, Policy, Report,
    Route, Wording, symptoms,
};

/// Runs commands and opens files under one policy. Dropping it ends its processes and removes its
/// scratch folder.
pub struct Sandbox {
    policy: Policy,
    plan: Arc<Plan>,
    wording: Wording,
    egress: OnceLock<Arc<Egress>>,
    /// Why a protected file could not be put back. A widened sandbox shares it.
    breach: Arc<OnceLock<String>>,
    // Dropped in this order: processes end before their folder goes.
    pool: Pool,
    shared: Arc<tokio::sync::Mutex<Shared>>,
    scratch: Arc<OnceLock<Scratch>>,
}

impl Sandbox {
    /// Checks and compiles the policy. Starts no process and makes no folder.
    pub fn new(policy: Policy) -> Result<Self, Error> {
        let plan = Arc::new(Plan::compile(&policy, None)?);
        Ok(Self::with_plan(policy, plan))
    }

    /// The same, where `http` has the last word on its hosts. A lifted policy lifts it too.
    pub fn with_http(policy: Policy, http: HttpRules) -> Result<Self, Error> {
        let plan = Arc::new(Plan::compile(&policy, Some(http))?);
        Ok(Self::with_plan(policy, plan))
    }

    /// Chooses how its errors name settings. A denial's `fix` is always a flag.
    pub fn worded(self, wording: Wording) -> Self {
        Self { wording, ..self }
    }

    /// One more under the same compiled policy, with processes and a scratch folder of its own.
    pub fn another(&self) -> Self {
        Self::with_plan(self.policy.clone(), self.plan.clone())
    }

    /// The same with this one's scratch folder, for a program whose ports commands must not reach.
    pub fn apart(&self) -> Self {
        Self {
            wording: self.wording,
            breach: self.breach.clone(),
            scratch: self.scratch.clone(),
            ..self.another()
        }
    }

    fn with_plan(policy: Policy, plan: Arc<Plan>) -> Self {
        let (egress, breach, shared, scratch) = Default::default();
        Self {
            policy,
            plan,
            wording: Wording::default(),
            egress,
            breach,
            pool: Pool::default(),
            shared,
            scratch,
        }
    }

    /// A sandbox that also allows `grant`, and has the same scratch folder and servers. `None` if
    /// the entry is not valid, or is a path that the policy closes.
    pub fn widened(&self, grant: &Grant) -> Option<Self> {
        let mut policy = self.policy.clone();
        let plan = Arc::new(self.plan.widened(&mut policy, grant)?);
        Some(Self {
            breach: self.breach.clone(),
            shared: self.shared.clone(),
            scratch: self.scratch.clone(),
            ..Self::with_plan(policy, plan)
        })
    }

    /// The policy that it enforces, with any grant that widened it.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// Probes the host, and fails if it lacks a protection that `allow_missing` doesn't list.
    ///
    /// This blanks the process's arguments, which may hold a key: read them before.
    pub async fn prepare(&self) -> Result<(), Error> {
        if !self.policy.unrestricted {
            self.pool.put_back(self.pool.take(self.recipe()?).await?);
        }
        Ok(())
    }

    /// What enforces each protection. Complete after [`Self::prepare`].
    pub fn report(&self) -> Report {
        match self.pool.host() {
            _ if self.policy.unrestricted => Report::lifted(),
            Some(host) => host.report(&self.policy, &self.plan),
            None => Report::default(),
        }
    }

    /// Each way in which the sandbox differs from what the policy says. Complete after
    /// [`Self::prepare`].
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.plan.warnings.clone();
        if !self.policy.unrestricted
            && let Some(host) = self.pool.host()
        {
            warnings.extend(host.warnings(&self.policy, &self.plan));
            warnings.extend(closed_programs(&self.policy, &self.plan, self.wording));
            warnings.extend(closed_include(&self.plan.workspace, &self.plan.rules));
            warnings.extend(
                abi_ceiling().map(|abi| format!("{ABI_CEILING} holds Landlock to ABI {abi}")),
            );
        }
        warnings
    }

    /// What [`Self::prepare`] found on this host, even if it then failed.
    pub fn findings(&self) -> Vec<Finding> {
        self.pool.host().map(|host| host.findings()).unwrap_or_default()
    }

    /// The run's private folder, made on first use. Commands and file tools can read and write it.
    pub fn scratch(&self) -> io::Result<&Path> {
        if let Some(scratch) = self.scratch.get() {
            return Ok(scratch.path());
        }
        let made = Scratch::new()?;
        crate::toolchain::plant(&self.plan.extras.seeds, made.path());
        Ok(self.scratch.get_or_init(|| made).path())
    }

    /// Checks a shell line against the allowed commands.
    pub fn check_line(&self, line: &str) -> Result<(), Denial> {
        if self.policy.unrestricted { Ok(()) } else { self.plan.commands.check_line(line) }
    }

    /// The same, with a denial for each command that lacks an entry. They share one reason.
    pub fn denials_of_line(&self, line: &str) -> Vec<Denial> {
        if self.policy.unrestricted { Vec::new() } else { self.plan.commands.denials_of(line) }
    }

    /// Whether commands have no `/tmp`, for want of namespaces. Known after [`Self::prepare`].
    pub fn closes_tmp(&self) -> bool {
        let lacks_own = |host: &Host| host.landlock_abi > 0 && !host.has_namespaces();
        self.pool.host().is_some_and(lacks_own)
            && self.plan.rules.rule(Path::new(symptoms::TMP)).is_none()
    }

    /// Checks a program and its arguments against the allowed commands.
    pub fn check_argv(&self, argv: &[OsString]) -> Result<(), Denial> {
        if self.policy.unrestricted { Ok(()) } else { self.plan.commands.check_argv(argv) }
    }

    /// Fails for good once a change to a protected file could not be undone.
    pub fn check_intact(&self) -> Result<(), Error> {
        self.breach.get().map_or(Ok(()), |why| Err(io::Error::other(why.clone()).into()))
    }

    /// Says in advance whether a path, which need not exist, is allowed. Opening it checks again.
    pub fn check_path(&self, path: &Path, access: Access) -> Result<(), Denial> {
        self.files().check(path, access).map(drop)
    }

    /// Opens a regular file for reading. Here and below, a relative path starts at the workspace.
    pub fn open_file(&self, path: &Path) -> Result<File, FileError> {
        self.files().open(path)
    }

    /// A folder's entries, sorted by name.
    pub fn list_dir(&self, path: &Path) -> Result<Vec<Entry>, FileError> {
        self.files().list(path)
    }

    /// Replaces a file at once, keeping its mode, or makes it and its folders. Returns its real
    /// path.
    pub fn write_file(&self, path: &Path, bytes: &[u8]) -> Result<PathBuf, FileError> {
        self.files().write(path, bytes)
    }

    /// Says in advance whether a `GET` of a URL is allowed. Reaching it checks again.
    pub fn check_url(&self, url: &Url) -> Result<(), Denial> {
        self.egress().check_url(url)
    }

    /// Checks a `GET` of a URL against the policy, resolves its host once, and screens the
    /// addresses.
    pub async fn resolve_host(&self, url: &Url) -> Result<Route, HostError> {
        self.egress().route(url).await
    }

    fn recipe(&self) -> io::Result<Recipe<'_>> {
        Ok(Recipe {
            policy: &self.policy,
            plan: &self.plan,
            scratch: self.scratch()?,
            shared: &self.shared,
            wording: self.wording,
        })
    }

    pub(crate) fn files(&self) -> Files<'_> {
        let rules = (!self.policy.unrestricted).then_some(&self.plan.rules);
        Files {
            workspace: &self.plan.workspace,
            scratch: self.scratch.get().map(Scratch::path),
            rules,
        }
    }

    fn egress(&self) -> &Arc<Egress> {
        let domains = || (!self.policy.unrestricted).then(|| self.plan.domains.clone());
        self.egress.get_or_init(|| Arc::new(Egress::new(domains(), self.plan.http.clone())))
    }
}
