//! The `[notes]` table.

use std::net::{IpAddr, Ipv4Addr};

use rune_agent::{Config, ConfigError, Secret, Thinking};
use serde::Deserialize;
use serde::de::IgnoredAny;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    pub(crate) port: u16,
    pub(crate) bind: IpAddr,
    /// Whether a reverse proxy gives the address of each client, in `X-Forwarded-For`.
    pub(crate) behind_proxy: bool,
    /// A comma list of the models that a notebook may use. The first is the default.
    pub(crate) model: String,
    pub(crate) thinking: Option<Thinking>,
    pub(crate) agent_skills: bool,
    pub(crate) persona_files: bool,
    title: String,
    desc: String,
    pub(crate) local: LocalLogins,
    github: Option<IgnoredAny>,
    oauth: Option<IgnoredAny>,
    #[cfg(feature = "line")]
    pub(crate) line: Vec<crate::line::BotSettings>,
    #[cfg(not(feature = "line"))]
    #[serde(rename = "line")]
    _line: serde::de::IgnoredAny,
    mcp_lenient_legacy_clients: Option<bool>,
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
            model: String::new(),
            thinking: None,
            agent_skills: false,
            persona_files: false,
            title: "Rune Notes".into(),
            desc: String::new(),
            local: LocalLogins::default(),
            github: None,
            oauth: None,
            #[cfg(feature = "line")]
            line: Vec::new(),
            #[cfg(not(feature = "line"))]
            _line: serde::de::IgnoredAny,
            mcp_lenient_legacy_clients: None,
        }
    }
}

impl Settings {
    pub(crate) fn read(config: &mut Config) -> Result<Self, ConfigError> {
        let settings: Self = config.table("notes")?;
        let unsupported = [
            ("github", settings.github.is_some()),
            ("oauth", settings.oauth.is_some()),
            ("mcp_lenient_legacy_clients", settings.mcp_lenient_legacy_clients.is_some()),
        ];
        for (key, _) in unsupported.iter().filter(|(_, is_set)| *is_set) {
            config.warn(format!("`notes.{key}` has no effect in this version"));
        }
        Ok(settings)
    }

    pub(crate) fn site(&self) -> Site {
        Site { title: self.title.clone(), desc: self.desc.clone() }
    }
}
