//! Flags that stand for config keys, made from the settings' own rows. Their values stay text here:
//! the config model checks them, with the same rules and messages as for a file.

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Command};
use rune_agent::{Config, ConfigError, Flag, Key, KeyGroup, Layer, Takes};
use serde_json::Value;

pub(crate) type OutputFlags = Group<{ KeyGroup::Output as u8 }>;
pub(crate) type PolicyFlags = Group<{ KeyGroup::Policy as u8 }>;
pub(crate) type GateFlags = Group<{ KeyGroup::Gates as u8 }>;
pub(crate) type ChangeFlags = Group<{ KeyGroup::Changes as u8 }>;
pub(crate) type LimitFlags = Group<{ KeyGroup::Limits as u8 }>;
pub(crate) type ReviewFlags = Group<{ KeyGroup::Review as u8 }>;

/// A group of flags.
pub(crate) trait Flags {
    /// The key and the value of each flag that was given.
    fn given(&self) -> Vec<(&'static str, Value)>;
}

/// The flags of one [`KeyGroup`].
pub(crate) struct Group<const GROUP: u8>(Vec<(&'static str, Value)>);

impl<const GROUP: u8> Group<GROUP> {
    fn flags() -> impl Iterator<Item = (&'static str, Flag)> {
        let is_review = GROUP == KeyGroup::Review as u8;
        Key::all()
            .filter(move |(group, key)| *group as u8 == GROUP || (is_review && key.is_in_review))
            .filter_map(|(_, key)| Some((key.name, key.flag?)))
    }
}

impl<const GROUP: u8> Flags for Group<GROUP> {
    fn given(&self) -> Vec<(&'static str, Value)> {
        self.0.clone()
    }
}

impl<const GROUP: u8> clap::Args for Group<GROUP> {
    fn augment_args(command: Command) -> Command {
        let group = Key::all().map(|(group, _)| group).find(|group| *group as u8 == GROUP);
        let args = Self::flags().map(|(_, flag)| argument(flag));
        command.next_help_heading(group.map(heading)).args(args)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const GROUP: u8> clap::FromArgMatches for Group<GROUP> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut given = Vec::new();
        for (key, flag) in Self::flags() {
            let Some(values) = matches.get_many::<String>(flag.long) else { continue };
            let values: Vec<Value> = values.map(|text| text.as_str().into()).collect();
            match flag.takes {
                Takes::Entry(_) | Takes::Path | Takes::Words(_) => given.push((key, values.into())),
                Takes::OnOrKey(_, other) => {
                    given.push((key, true.into()));
                    given.extend(values.into_iter().map(|value| (other, value)));
                }
                _ => given.extend(values.into_iter().map(|value| (key, value))),
            }
            // It must also switch off a `jsonl` from a file.
            if flag.long == "json" {
                given.push(("jsonl", false.into()));
            }
        }
        Ok(Self(given))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

// The model, what it is told, and what is kept of its replies.
#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct ModelFlags {
    #[command(flatten)]
    model: Group<{ KeyGroup::Model as u8 }>,
    #[command(flatten)]
    instructions: Group<{ KeyGroup::Instructions as u8 }>,
    #[command(flatten)]
    records: Group<{ KeyGroup::Records as u8 }>,
}

impl Flags for ModelFlags {
    fn given(&self) -> Vec<(&'static str, Value)> {
        [self.model.given(), self.instructions.given(), self.records.given()].concat()
    }
}

fn heading(group: KeyGroup) -> &'static str {
    match group {
        KeyGroup::Output => "Output",
        KeyGroup::Policy => {
            "What the model may do (repeat a flag to add more; paths start at the workspace)"
        }
        KeyGroup::Gates => "Check the work (a failed gate exits 4)",
        KeyGroup::Changes => "Keep the changes",
        KeyGroup::Limits => "Limit the run (no limit unless set)",
        KeyGroup::Model => "Choose the model",
        KeyGroup::Instructions => "Instruct the model",
        KeyGroup::Records => "Record and replay",
        KeyGroup::Review => "Review (the model can only read, whatever the policy grants)",
        _ => "Settings",
    }
}

fn argument(flag: Flag) -> Arg {
    let mut arg = Arg::new(flag.long).long(flag.long).short(flag.short).help(flag.help);
    if flag.long == "jsonl" {
        arg = arg.conflicts_with("json");
    }
    match flag.takes {
        Takes::Nothing => arg.action(ArgAction::Set).num_args(0).default_missing_value("true"),
        Takes::Fixed(value) => arg.action(ArgAction::Set).num_args(0).default_missing_value(value),
        Takes::Value(name) => arg.value_name(name),
        Takes::Text(name) => arg.value_name(name).allow_hyphen_values(true),
        Takes::Optional(name, bare) => {
            arg.value_name(name).num_args(0..=1).default_missing_value(bare)
        }
        Takes::OnOrKey(name, _) => arg.value_name(name).num_args(0..=1),
        Takes::Entry(name) => arg.value_name(name).action(ArgAction::Append),
        Takes::Path => arg
            .value_name("PATH")
            .action(ArgAction::Append)
            .num_args(0..=1)
            .default_missing_value("."),
        Takes::Words(name) => arg.value_name(name).action(ArgAction::Append).value_delimiter(','),
        _ => arg,
    }
}

/// The flags of `groups` as one layer of settings.
pub(crate) fn layer(groups: &[&dyn Flags]) -> Result<Layer, ConfigError> {
    let mut layer = Layer::empty("the command line").adding_to_lists();
    for (key, value) in groups.iter().flat_map(|group| group.given()) {
        layer.set(key, value)?;
    }
    Ok(layer)
}

// For a subcommand that reaches a provider and starts no run.
#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct EndpointFlags {
    /// The provider, as for a run
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// The API's address, as for a run
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
}

impl Flags for EndpointFlags {
    fn given(&self) -> Vec<(&'static str, Value)> {
        vec![("provider", self.provider.clone().into()), ("base_url", self.base_url.clone().into())]
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Settings")]
pub(crate) struct Place {
    /// Read settings from this TOML, YAML or Starlark file alone, and trust it
    #[arg(short, long, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// The folder to work in [default: the current one]
    #[arg(short = 'C', long, value_name = "DIR")]
    workspace: Option<String>,
}

impl Place {
    /// The settings, with the flags of `groups` on top.
    pub(crate) fn load(&self, groups: &[&dyn Flags]) -> Result<Config, ConfigError> {
        let mut flags = layer(groups)?;
        flags.set("workspace", &self.workspace)?;
        Config::load(flags, self.config.as_deref())
    }
}

// All the settings of a run, which a batch shares. A doc comment would become the help of
// `rune batch`.
#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct RunFlags {
    #[command(flatten)]
    policy: PolicyFlags,
    #[command(flatten)]
    gates: GateFlags,
    #[command(flatten)]
    changes: ChangeFlags,
    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    pub(crate) output: OutputFlags,
    #[command(flatten)]
    pub(crate) place: Place,
}

impl RunFlags {
    pub(crate) fn load(&self) -> Result<Config, ConfigError> {
        self.place.load(&[
            &self.output,
            &self.policy,
            &self.gates,
            &self.changes,
            &self.limits,
            &self.model,
        ])
    }
}
