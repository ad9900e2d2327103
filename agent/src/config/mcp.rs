//! MCP servers, from `[[mcp]]` and `[mcp_servers.NAME]`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Config;
use crate::base::secrets::Secret;

const MAX_SERVERS: usize = 64;
const MAX_TIMEOUT_SECS: u64 = 24 * 3600;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct McpConfig {
    name: Option<String>,
    /// Says nothing that `command` or `url` doesn't, but other agents' files have it.
    r#type: Option<Kind>,
    pub(crate) command: Option<String>,
    pub(crate) args: Vec<String>,
    pub(crate) env: BTreeMap<String, Secret>,
    pub(crate) cwd: Option<PathBuf>,
    pub(crate) sandbox: bool,
    pub(crate) url: Option<Secret>,
    pub(crate) headers: BTreeMap<String, Secret>,
    /// For the start, and for each call. Unset, the run's own `timeout_secs`.
    pub(crate) timeout_secs: Option<u64>,
    pub(crate) required: bool,
    enabled: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Stdio,
    #[serde(alias = "streamable-http")]
    Http,
}

impl McpConfig {
    /// Whether its command is one of the usual launchers that prefer the code in their folder.
    pub(super) fn loads_local_code(&self) -> bool {
        let Some(command) = &self.command else { return false };
        let options = self.args.iter().take_while(|arg| arg.starts_with('-'));
        let has = |option: &str| options.clone().any(|arg| arg == option);
        match command.rsplit('/').next().unwrap_or_default() {
            "npx" | "bunx" => true,
            "uv" => {
                let is_elsewhere = self.args.iter().any(|arg| arg.starts_with("--directory"));
                self.args.iter().any(|arg| arg == "run") && !is_elsewhere
            }
            name => name.starts_with("python") && has("-m") && !has("-I") && !has("-P"),
        }
    }

    fn check(&self) -> Result<(), String> {
        let has_process_keys = !self.args.is_empty() || !self.env.is_empty() || self.cwd.is_some();
        if self.timeout_secs.is_some_and(|seconds| !(1..=MAX_TIMEOUT_SECS).contains(&seconds)) {
            return Err(format!("`timeout_secs` must be from 1 to {MAX_TIMEOUT_SECS}"));
        }
        let problem = match (self.command.as_deref().map(str::trim), &self.url) {
            (None | Some(""), None) => "it needs a `command` or a `url`",
            (Some(_), Some(_)) => "it has a `command` and a `url`; keep one",
            (Some(_), None) if self.r#type == Some(Kind::Http) => "the type `http` needs a `url`",
            (Some(_), None) if !self.headers.is_empty() => {
                "`headers` are for a server with a `url`"
            }
            (Some(_), None) => return Ok(()),
            (None, Some(_)) if self.r#type == Some(Kind::Stdio) => {
                "the type `stdio` needs a `command`"
            }
            (None, Some(_)) if has_process_keys || self.sandbox => {
                "`args`, `env`, `cwd` and `sandbox` are for a server with a `command`"
            }
            (None, Some(url)) => return crate::base::http::check_target(url, &self.headers),
        };
        Err(problem.into())
    }
}

impl Config {
    /// The servers that are switched on, with their names.
    pub(crate) fn enabled_mcp_servers(&self) -> impl Iterator<Item = (&str, &McpConfig)> {
        self.all_mcp_servers().filter(|(_, server)| server.enabled != Some(false))
    }

    fn all_mcp_servers(&self) -> impl Iterator<Item = (&str, &McpConfig)> {
        let listed =
            self.mcp.iter().map(|server| (server.name.as_deref().unwrap_or_default(), server));
        listed.chain(self.mcp_servers.iter().map(|(name, server)| (name.as_str(), server)))
    }

    pub(super) fn check_mcp_servers(&self) -> Result<(), String> {
        let mut names = Vec::new();
        for (name, server) in self.all_mcp_servers() {
            let problem = match server.check() {
                _ if name.trim().is_empty() => return Err("each MCP server needs a `name`".into()),
                _ if names.len() == MAX_SERVERS => {
                    format!("there may be {MAX_SERVERS} servers at most")
                }
                _ if names.contains(&name) => "another server has the same name".into(),
                _ if server.name.as_ref().is_some_and(|own| own != name) => {
                    "its `name` differs from that of its table".into()
                }
                Err(problem) => problem,
                Ok(()) => {
                    names.push(name);
                    continue;
                }
            };
            return Err(format!("the MCP server `{name}`: {problem}"));
        }
        Ok(())
    }
}
