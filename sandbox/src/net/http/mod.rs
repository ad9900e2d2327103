//! Hosts that are open for some requests only, and tokens that commands use without seeing them.
//!
//! `docs/reference/credentials.md` describes the rules, and how far the masking of replies goes.

mod authority;
mod credential;
mod entry;
mod headers;
mod mask;
mod rule;
mod session;
mod trust;
mod upstream;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::sync::Arc;

use rustls::ClientConfig;
use tokio_rustls::TlsConnector;
use url::Url;

use self::authority::Authority;
use self::credential::Credential;
pub use self::entry::HttpEntry;
use self::mask::{Swap, overwrite};
use self::rule::{Rule, rule_for};
pub(super) use self::session::Session;
use super::Site;
use crate::environment::{DIRECT_HOSTS, LOOPBACK};
use crate::plan::Extras;
use crate::{Denial, DenialKind, Error};

/// A policy's [`HttpEntry`]s, with their tokens and a certificate authority of their own.
pub struct HttpRules {
    entries: Vec<Compiled>,
    /// By the name of their variable.
    credentials: BTreeMap<String, Credential>,
    authority: Authority,
    connector: TlsConnector,
}

struct Compiled {
    site: Site,
    rules: Vec<Rule>,
    credential: Option<Credential>,
}

impl HttpRules {
    /// `tokens` has the value of each credential by its name, and `tls` verifies the real hosts.
    pub fn new(
        entries: &[HttpEntry],
        tokens: &BTreeMap<String, String>,
        tls: ClientConfig,
    ) -> Result<Self, Error> {
        let credentials = credentials(tokens)?;
        let mut compiled = Vec::new();
        for entry in entries {
            let (site, rules) = entry.compile().map_err(Error::Policy)?;
            let lacking = |name| Error::Policy(format!("policy.http: {name} has no value"));
            let find = |name| credentials.get(name).cloned().ok_or_else(|| lacking(name));
            let credential = entry.credential.as_ref().map(find).transpose()?;
            compiled.push(Compiled { site, rules, credential });
        }
        let hosts = compiled.iter().map(|entry| entry.site.host()).collect();
        let authority = Authority::new(hosts, tls.crypto_provider().clone())
            .map_err(|error| io::Error::other(format!("can't make a certificate: {error}")))?;
        Ok(Self { entries: compiled, credentials, authority, connector: Arc::new(tls).into() })
    }

    pub(crate) fn sites(&self) -> Vec<Site> {
        self.entries.iter().map(|entry| entry.site.clone()).collect()
    }

    /// Gives commands the stand-ins, has them trust the authority, and sends them to the proxy for
    /// an entry on loopback too.
    pub(crate) fn equip(&self, extras: &mut Extras) {
        trust::install(&self.authority.root, extras);
        for (name, credential) in &self.credentials {
            extras.overrides.push((name.into(), credential.stand_in.as_str().into()));
        }
        let is_for_proxy = |host: &str| self.entries.iter().any(|entry| entry.site.host() == host);
        let direct: Vec<_> = LOOPBACK.split(',').filter(|host| !is_for_proxy(host)).collect();
        extras.overrides.push((DIRECT_HOSTS.into(), direct.join(",").into()));
    }

    /// A variable's value with a stand-in for each token in it.
    pub(crate) fn conceal(&self, value: OsString) -> OsString {
        let mut bytes = value.into_vec();
        overwrite(&mut bytes, &masks(self.credentials.values()));
        OsString::from_vec(bytes)
    }

    pub(super) fn has_entry_for(&self, site: &Site) -> bool {
        self.entries_of(site).next().is_some()
    }

    pub(super) fn check(&self, site: &Site, method: &str, url: &Url) -> Result<(), Denial> {
        self.judge(site, method, url).map(drop)
    }

    /// Gives the credentials of the entries that allow a request.
    fn judge(&self, site: &Site, method: &str, url: &Url) -> Result<Vec<&Credential>, Denial> {
        let request = Rule::of_request(method, url).map_err(|why| malformed(site, why))?;
        let allows = |entry: &&Compiled| entry.rules.iter().any(|rule| rule.covers(&request));
        let allowing: Vec<_> = self.entries_of(site).filter(allows).collect();
        if allowing.is_empty() {
            let rule = rule_for(method, url);
            let host = self.entries_of(site).next().map_or(site, |entry| &entry.site);
            return Err(Denial {
                kind: DenialKind::Network,
                target: site.to_string(),
                fix: format!("policy.http: {{ host = \"{host}\", allow = [\"{rule}\"] }}"),
                reason: format!("{rule} is not among the requests that are allowed on {host}"),
            });
        }
        Ok(allowing.iter().filter_map(|entry| entry.credential.as_ref()).collect())
    }

    /// For every token that the host may have been sent, since it could repeat one at any time.
    fn masks_for(&self, site: &Site) -> Vec<Swap> {
        let of_host = self.entries.iter().filter(|entry| entry.site.host() == site.host());
        masks(of_host.filter_map(|entry| entry.credential.as_ref()))
    }

    fn entries_of(&self, site: &Site) -> impl Iterator<Item = &Compiled> {
        self.entries.iter().filter(move |entry| entry.site.covers(site))
    }
}

/// Variables with one value share a stand-in, so that it works wherever either of them would.
fn credentials(tokens: &BTreeMap<String, String>) -> Result<BTreeMap<String, Credential>, Error> {
    let mut credentials = BTreeMap::<String, Credential>::new();
    for (name, token) in tokens {
        let credential = match credentials.values().find(|known| known.secret == *token) {
            Some(known) => known.clone(),
            None => Credential::new(name, token)?,
        };
        credentials.insert(name.clone(), credential);
    }
    Ok(credentials)
}

/// Longest first, so that a token which holds another is masked whole.
fn masks<'a>(credentials: impl Iterator<Item = &'a Credential>) -> Vec<Swap> {
    let mut masks: Vec<_> = credentials.flat_map(Credential::masks).collect();
    masks.sort_by_key(|mask| Reverse(mask.len()));
    masks
}

/// For a request that no rule could allow.
fn malformed(site: &Site, why: &str) -> Denial {
    Denial {
        kind: DenialKind::Network,
        target: site.to_string(),
        fix: "none: no rule of policy.http allows such a request".into(),
        reason: format!("a request to {site} is refused: {why}"),
    }
}
