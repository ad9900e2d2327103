//! What there is to say about a setting beside its type: the shape of a row in `keys.rs`.

use std::ops::RangeInclusive;

use super::keys::GROUPS;
use super::trust::Rule;

/// One setting. Its type and its default are its field in [`Config`](super::Config).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Key {
    /// A dotted path, such as `policy.mode`.
    pub name: &'static str,
    /// Its flag on the command line, if it has one.
    pub flag: Option<Flag>,
    /// Its input in the GitHub Action, if it has one.
    pub input: Option<&'static str>,
    /// Whether `rune review` has the flag, although it lacks the rest of its group.
    pub is_in_review: bool,
    /// A variable that sets it, beside the one that its name gives.
    pub(super) variable: Option<&'static str>,
    /// Its other names in a file.
    pub aliases: &'static [&'static str],
    /// What a workspace's own file may do with it. With no rule, nothing.
    pub(super) rule: Option<Rule>,
    /// Whether that file's say could help a run past a gate, and so is void under one.
    pub steers: bool,
    /// The numbers that it may hold, if not all of its type.
    pub range: Option<RangeInclusive<u64>>,
}

/// A flag on the command line.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Flag {
    /// Without its hyphens.
    pub long: &'static str,
    /// The one-letter form.
    pub short: Option<char>,
    /// What follows it.
    pub takes: Takes,
    /// Its line in `--help`. If the flag takes just what the key does, the manual, the schema and
    /// `action.yml` describe the setting with this too, and otherwise with the field's doc comment.
    pub help: &'static str,
}

/// What follows a flag. The first text of each kind names the value in `--help`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Takes {
    /// Nothing: the flag turns its setting on.
    Nothing,
    /// Nothing: the flag stands for this value.
    Fixed(&'static str),
    /// One value.
    Value(&'static str),
    /// Free text, which may start with a hyphen.
    Text(&'static str),
    /// One value, or else the second text.
    Optional(&'static str, &'static str),
    /// It turns its setting on, and a value after it goes to the key that the second text names.
    OnOrKey(&'static str, &'static str),
    /// An entry of a list each time that it is given.
    Entry(&'static str),
    /// The same, where a bare flag stands for the workspace.
    Path,
    /// Entries of a list, between commas.
    Words(&'static str),
}

/// The settings whose flags stand together in `--help`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum KeyGroup {
    /// What is printed.
    Output,
    /// What the model may do.
    Policy,
    /// What judges the answer.
    Gates,
    /// What becomes of the changed files.
    Changes,
    /// What a run may spend.
    Limits,
    /// The model, and how it is reached.
    Model,
    /// What the model is told.
    Instructions,
    /// What is kept of a run, to read or to replay.
    Records,
    /// What only `rune review` reads.
    Review,
}

impl Key {
    /// Every setting that has a row, with its group.
    pub fn all() -> impl Iterator<Item = (KeyGroup, &'static Self)> {
        GROUPS.iter().flat_map(|(group, keys)| keys.iter().map(|key| (*group, key)))
    }

    /// What a workspace's own file may do with the setting, in the manual's word for it.
    pub fn workspace_may(&self) -> &'static str {
        match self.rule {
            None => "no",
            Some(Rule::Any) => "set",
            Some(Rule::Inside) => "set inside",
            Some(Rule::Additions) => "add",
            Some(
                Rule::Ceiling
                | Rule::OptionalCeiling
                | Rule::Only(_)
                | Rule::Mode
                | Rule::Grants(_)
                | Rule::Http,
            ) => "narrow",
        }
    }

    pub(super) fn rows() -> impl Iterator<Item = &'static Self> {
        Self::all().map(|(_, key)| key)
    }

    pub(super) fn find(name: &str) -> Option<&'static Self> {
        Self::rows().find(|key| key.name == name)
    }

    pub(super) const fn new(name: &'static str) -> Self {
        Self {
            name,
            flag: None,
            input: None,
            is_in_review: false,
            variable: None,
            aliases: &[],
            rule: None,
            steers: false,
            range: None,
        }
    }

    pub(super) const fn flag(self, long: &'static str, takes: Takes, help: &'static str) -> Self {
        Self { flag: Some(Flag { long, short: None, takes, help }), ..self }
    }

    pub(super) const fn short(mut self, letter: char) -> Self {
        if let Some(flag) = &mut self.flag {
            flag.short = Some(letter);
        }
        self
    }

    /// The Action has an input with the flag's name.
    pub(super) const fn input(self) -> Self {
        match self.flag {
            Some(Flag { long, .. }) => self.input_named(long),
            None => Self { input: Some(self.name), ..self },
        }
    }

    pub(super) const fn input_named(self, name: &'static str) -> Self {
        Self { input: Some(name), ..self }
    }

    pub(super) const fn in_review(self) -> Self {
        Self { is_in_review: true, ..self }
    }

    pub(super) const fn variable(self, name: &'static str) -> Self {
        Self { variable: Some(name), ..self }
    }

    pub(super) const fn aliases(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    /// A workspace's own file may do this, except under a review or a gate.
    pub(super) const fn ungated(self, rule: Rule) -> Self {
        Self { rule: Some(rule), steers: true, ..self }
    }

    /// A workspace's own file may do this in any run, since it can at worst fail the run.
    pub(super) const fn always(self, rule: Rule) -> Self {
        Self { rule: Some(rule), steers: false, ..self }
    }

    pub(super) const fn range(self, least: u64, most: u64) -> Self {
        Self { range: Some(least..=most), ..self }
    }
}
