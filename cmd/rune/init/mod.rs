//! `rune init`: writes the provider's settings to a config file, from questions or from flags.
//! With `--ci`, it writes a pipeline.

mod ci;
mod terminal;
mod wizard;

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use rune_agent::{Cloud, Config, ConfigFile, Layer, ProviderKind, Stop, check_provider};
use serde_json::{Value, json};

use crate::console;

const AFTER_HELP: &str = "\
With no setting on the command line, Rune asks. The file keeps its comments and its other settings.

Examples:
  rune init
  printenv MY_KEY | rune init --provider anthropic --model NAME --api-key -
  rune init --base-url http://127.0.0.1:8080/v1 --set context_window=32000
  rune init --ci github";

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = AFTER_HELP)]
pub(crate) struct Args {
    /// The file to write [default: ~/.rune/rune.toml]
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// openai, openai-responses, anthropic, gemini, openrouter, github-copilot, ollama, bedrock,
    /// vertex or azure [default: by the key]
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// The provider's key. `-` reads it from stdin, where other users can't see it, and '' removes
    /// the saved one
    #[arg(long, value_name = "KEY")]
    api_key: Option<String>,
    /// The API's address with its version, such as http://127.0.0.1:8080/v1
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// A model or an alias; a comma list is a chain of fallbacks
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// off, minimal, low, medium, high, xhigh or max
    #[arg(long, value_name = "LEVEL")]
    thinking: Option<String>,
    /// Use only OpenRouter's zero-retention endpoints
    #[arg(long)]
    openrouter_zdr: bool,
    /// Add to the commands that the model may run
    #[arg(long, value_name = "NAME")]
    allow_command: Vec<String>,
    /// Add to the hosts that the model may reach
    #[arg(long, value_name = "HOST")]
    allow_domain: Vec<String>,
    /// Any other setting, such as policy.mode=confirm
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Ask nothing
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    pipeline: ci::Flags,
}

pub(crate) async fn main(mut args: Args) -> Result<(), Stop> {
    if let Some(system) = args.pipeline.ci {
        return ci::main(system, &args.pipeline);
    }
    let mut file = ConfigFile::open(args.config.as_deref())?;
    if args.api_key.as_deref() == Some("-") {
        let key = terminal::ask_secret("API key").await?;
        if key.is_empty() {
            return Err(Stop::Usage("stdin holds no key".into()));
        }
        args.api_key = Some(key);
    }
    if args.has_settings() || args.yes {
        args.apply(&mut file)?;
    } else if io::stdin().is_terminal() {
        wizard::run(&mut file).await?;
    } else {
        let advice = "give the settings as flags, such as `rune init --provider openai --model NAME --api-key -`";
        return Err(Stop::Usage(format!("there is no terminal to ask on; {advice}")));
    }
    save(&file)
}

impl Args {
    fn has_settings(&self) -> bool {
        self.texts().iter().any(|(_, value)| value.is_some())
            || self.provider.is_some()
            || self.openrouter_zdr
            || [&self.allow_command, &self.allow_domain, &self.set]
                .iter()
                .any(|list| !list.is_empty())
    }

    fn texts(&self) -> [(&str, &Option<String>); 4] {
        [
            ("api_key", &self.api_key),
            ("base_url", &self.base_url),
            ("model", &self.model),
            ("thinking", &self.thinking),
        ]
    }

    fn apply(&self, file: &mut ConfigFile) -> Result<(), Stop> {
        if let Some(provider) = self.chosen_provider()? {
            let had_key = file.get("api_key").is_some();
            switch_provider(file, provider)?;
            if had_key && file.get("api_key").is_none() && self.api_key.is_none() {
                let path = file.path().display();
                return Err(Stop::Usage(format!(
                    "{path} holds another provider's key; replace it with --api-key, or remove it with --api-key ''"
                )));
            }
        }
        for (key, value) in self.texts() {
            if let Some(value) = value {
                set_or_remove(file, key, value)?;
            }
        }
        if self.openrouter_zdr {
            file.set("openrouter_zdr", true)?;
        }
        for name in &self.allow_command {
            file.add("policy.allowed_commands", name)?;
        }
        for host in &self.allow_domain {
            file.add("policy.allowed_domains", host)?;
        }
        for pair in &self.set {
            set_pair(file, pair)?;
        }
        Ok(())
    }

    /// The one that is named, or that the key's prefix or the host gives away.
    fn chosen_provider(&self) -> Result<Option<Choice>, Stop> {
        let flags =
            json!({"provider": self.provider, "api_key": self.api_key, "base_url": self.base_url});
        let config = Config::from_layers([&Layer::new("the command line", flags)?])?;
        // Any key that has no known prefix passes for OpenAI's, and may as well be a gateway's.
        let guessed = ProviderKind::of_config(&config).filter(|kind| *kind != ProviderKind::Openai);
        Ok(config.cloud().map(Choice::Cloud).or(config.provider.or(guessed).map(Choice::Maker)))
    }
}

/// A value of `provider`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Choice {
    Maker(ProviderKind),
    Cloud(Cloud),
}

impl From<ProviderKind> for Choice {
    fn from(kind: ProviderKind) -> Self {
        Self::Maker(kind)
    }
}

impl Choice {
    fn name(self) -> String {
        match self {
            Self::Maker(kind) => kind.to_string(),
            Self::Cloud(cloud) => cloud.to_string(),
        }
    }

    fn shares_key(self, other: Self) -> bool {
        match (self, other) {
            (Self::Maker(one), Self::Maker(other)) => one.key_variable() == other.key_variable(),
            _ => self == other,
        }
    }
}

/// Drops what belonged to another provider, so that its key and its address never meet the new
/// one's.
pub(crate) fn switch_provider(file: &mut ConfigFile, new: impl Into<Choice>) -> Result<(), Stop> {
    let new = new.into();
    let config = file.config()?;
    let cloud = config.cloud().map(Choice::Cloud);
    let old = ProviderKind::of_config(&config).or(config.base_url.map(|_| ProviderKind::Openai));
    if let Some(old) = cloud.or(old.map(Choice::Maker)).filter(|old| !old.shares_key(new)) {
        let old = old.name();
        let own = ["api_key", "api_key_file", "api_key_command", "headers", "base_url", "model"];
        let stale = own.into_iter().filter(|key| file.get(key).is_some());
        let stale: Vec<_> = stale.collect();
        if !stale.is_empty() {
            console::log().note(&format!("Leaving {old} drops its {}", stale.join(", ")));
        }
        for key in stale {
            file.remove(key);
        }
    }
    Ok(file.set("provider", new.name())?)
}

/// Saves the file, unless no run could use it.
pub(crate) fn save(file: &ConfigFile) -> Result<(), Stop> {
    let config = file.config()?;
    check_provider(&config)?;
    file.save()?;
    let log = console::log();
    log.note(&format!("Saved {}", file.path().display()));
    let variable = ProviderKind::of_config(&config).unwrap_or(ProviderKind::Openai).key_variable();
    if let Some(name) = variable
        && config.api_key.is_none()
        && config.base_url.is_none()
        && !config.signs_in()
    {
        log.note(&format!("It holds no key, so runs need RUNE_API_KEY or {name}"));
    }
    Ok(())
}

fn set_or_remove(file: &mut ConfigFile, key: &str, value: &str) -> Result<(), Stop> {
    match value.trim() {
        "" => file.remove(key),
        value => file.set(key, value)?,
    }
    Ok(())
}

/// The value is JSON where the key takes that, and text otherwise.
fn set_pair(file: &mut ConfigFile, pair: &str) -> Result<(), Stop> {
    let (key, text) =
        pair.split_once('=').ok_or_else(|| Stop::Usage("--set takes KEY=VALUE".into()))?;
    match serde_json::from_str::<Value>(text) {
        Ok(value) => file
            .set(key.trim(), value)
            .or_else(|error| file.set(key.trim(), text).map_err(|_| error))?,
        Err(_) => file.set(key.trim(), text)?,
    }
    Ok(())
}
