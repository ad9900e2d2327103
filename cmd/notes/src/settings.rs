//! The `[notes]` table.

use std::net::{IpAddr, Ipv4Addr};

use rune_agent::{Config, ConfigError, Secret, Thinking};
use serde::Deserialize;

use crate::auth::{GithubSettings, OauthSettings, Origin};

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    pub(crate) port: u16,
    pub(crate) bind: IpAddr,
    /// Whether a reverse proxy gives the address of each client, in `X-Forwarded-For`.
    pub(crate) behind_proxy: bool,
    pub(crate) public_url: Option<Origin>,
    /// A comma list of the models that a notebook may use. The first is the default.
    pub(crate) model: String,
    pub(crate) thinking: Option<Thinking>,
    pub(crate) agent_skills: bool,
    pub(crate) persona_files: bool,
    title: String,
    desc: String,
    pub(crate) local: LocalLogins,
    pub(crate) github: Option<GithubSettings>,
    pub(crate) oauth: Vec<OauthSettings>,
    #[cfg(feature = "line")]
    pub(crate) line: Vec<crate::line::BotSettings>,
    #[cfg(not(feature = "line"))]
    #[serde(rename = "line")]
    _line: serde::de::IgnoredAny,
    pub(crate) mcp_lenient_legacy_clients: bool,
}

/// Each entry is `name:password`, or `name:` and an argon2 hash.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct LocalLogins {
    pub(crate) admins: Vec<Secret>,
    pub(crate) users: Vec<Secret>,
    pub(crate) guests: Vec<Secret>,
}

/// What every page says of itself.
pub(crate) struct Site {
    pub(crate) title: String,
    pub(crate) desc: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            port: 9527,
            bind: Ipv4Addr::LOCALHOST.into(),
            behind_proxy: false,
            public_url: None,
            model: String::new(),
            thinking: None,
            agent_skills: false,
            persona_files: false,
            title: "Rune Notes".into(),
            desc: String::new(),
            local: LocalLogins::default(),
            github: None,
            oauth: Vec::new(),
            #[cfg(feature = "line")]
            line: Vec::new(),
            #[cfg(not(feature = "line"))]
            _line: serde::de::IgnoredAny,
            mcp_lenient_legacy_clients: true,
        }
    }
}

impl Settings {
    pub(crate) fn read(config: &mut Config) -> Result<Self, ConfigError> {
        config.table("notes")
    }

    pub(crate) fn site(&self) -> Site {
        Site { title: self.title.clone(), desc: self.desc.clone() }
    }
}
