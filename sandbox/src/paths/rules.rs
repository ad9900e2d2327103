//! The path rules of a policy, on real paths. The most specific rule wins.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::{SHARED_MEMORY, Watched, follow, may_exist, resolve, resolve_with_links};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Level {
    Closed,
    Read,
    Write,
}

/// Why a rule exists. Of two rules on one path, the later kind here wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Origin {
    System,
    /// Follows from another setting, as the workspace does. Never narrows a grant around it.
    Implied,
    Secret,
    Named,
    Denied,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Rule {
    pub(crate) origin: Origin,
    pub(crate) level: Level,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Rules {
    /// By real path. As `Path`s they would compare so slowly as to be half of a run's start-up.
    #[serde(with = "as_pairs")]
    rules: BTreeMap<OsString, Rule>,
    /// Worked out from `rules` when first needed.
    #[serde(skip)]
    boundaries: OnceLock<Vec<(PathBuf, Rule)>>,
    /// Paths in writable folders that must stay as they are.
    protected: BTreeSet<PathBuf>,
}

impl Rules {
    pub(crate) fn add(&mut self, path: &Path, level: Level, origin: Origin) {
        self.add_real(resolve(path), Rule { origin, level });
    }

    /// Adds several paths in one folder, whose own links are followed only once.
    pub(crate) fn add_in(&mut self, folder: &Path, names: &[&str], level: Level, origin: Origin) {
        let folder = resolve(folder);
        for name in names {
            self.add_real(follow(folder.clone(), Path::new(name)).0, Rule { origin, level });
        }
    }

    fn add_real(&mut self, real: PathBuf, rule: Rule) {
        let old = self.rules.get(real.as_os_str());
        self.set(&real, old.map_or(rule, |old| rule.max(*old)));
    }

    fn set(&mut self, real: &Path, rule: Rule) {
        self.rules.insert(real.components().collect::<PathBuf>().into(), rule);
        self.boundaries.take();
    }

    /// The scratch folder's path was real when it was made. A link found there now was put there by
    /// a command.
    pub(crate) fn add_scratch(&mut self, real: &Path) {
        self.set(real, Rule { origin: Origin::Named, level: Level::Write });
    }

    /// Keeps a path, and every link on the way to it, as it is. Call it once all rules are added.
    pub(crate) fn protect(&mut self, path: &Path) {
        let (real, links) = resolve_with_links(path);
        if self.rules.get(real.as_os_str())
            == Some(&Rule { origin: Origin::Named, level: Level::Write })
        {
            return;
        }
        for path in links.into_iter().chain([real]) {
            if self.level(&path) == Level::Write {
                self.protected.insert(path);
            } else if path.starts_with(SHARED_MEMORY) && self.rule(&path).is_none() {
                self.set(&path, Rule { origin: Origin::System, level: Level::Closed });
            }
        }
    }

    /// Keeps a command from making a denied or read-only path that doesn't exist yet, and that no
    /// kernel rule can therefore hang on.
    pub(crate) fn protect_absent(&mut self) {
        let absent = self
            .inside_writable()
            .filter(|(path, rule)| rule.origin >= Origin::Named && !may_exist(path));
        self.protected.extend(absent.map(|(path, _)| path.to_owned()).collect::<Vec<_>>());
    }

    /// The rule that decides about a real path.
    pub(crate) fn rule(&self, real: &Path) -> Option<Rule> {
        let mut enclosing: Vec<Rule> = Vec::new();
        // Built part by part, so that it is spelled as the keys are.
        let mut path = PathBuf::with_capacity(real.as_os_str().len());
        for part in real.components() {
            path.push(part);
            enclosing.extend(self.rules.get(path.as_os_str()));
        }
        let mut nearest = enclosing.pop()?;
        for outer in enclosing.into_iter().rev() {
            if nearest.origin != Origin::Implied || outer.level < nearest.level {
                break;
            }
            nearest = outer;
        }
        Some(nearest)
    }

    pub(crate) fn level(&self, real: &Path) -> Level {
        self.rule(real).map_or(Level::Closed, |rule| rule.level)
    }

    /// The level that a path would have without a rule of its own.
    pub(crate) fn level_around(&self, real: &Path) -> Level {
        real.parent().map_or(Level::Closed, |parent| self.level(parent))
    }

    pub(crate) fn lets_write(&self) -> bool {
        self.rules.values().any(|rule| rule.level == Level::Write)
    }

    /// Each path at which the level changes, parents first.
    pub(crate) fn boundaries(&self) -> impl Iterator<Item = (&Path, Rule)> {
        let all = self.boundaries.get_or_init(|| {
            let paths = self.rules.keys().map(PathBuf::from);
            let rules = paths.filter_map(|path| self.rule(&path).map(|rule| (path, rule)));
            rules.filter(|(path, rule)| rule.level != self.level_around(path)).collect()
        });
        all.iter().map(|(path, rule)| (path.as_path(), *rule))
    }

    /// Each path that allows less than the folder around it.
    pub(crate) fn narrowings(&self) -> impl Iterator<Item = (&Path, Rule)> {
        self.boundaries().filter(|(path, rule)| rule.level < self.level_around(path))
    }

    /// The narrowings that Landlock can't express: those inside a writable folder.
    pub(crate) fn inside_writable(&self) -> impl Iterator<Item = (&Path, Rule)> {
        self.narrowings().filter(|(path, _)| self.level_around(path) == Level::Write)
    }

    /// The granted folders that lead to an existing narrowing.
    pub(crate) fn split_folders(&self) -> BTreeSet<&Path> {
        let existing = self.narrowings().filter(|(path, _)| may_exist(path));
        existing
            .flat_map(|(path, rule)| {
                path.ancestors().filter(move |above| self.level(above) > rule.level)
            })
            .collect()
    }

    /// Whether commands may use the host's `/dev/shm`. The right covers all in it, so no rule may
    /// speak of any of that.
    pub(crate) fn shares_memory(&self) -> bool {
        self.rule(Path::new(SHARED_MEMORY)).is_none_or(|rule| rule.level > Level::Closed)
            && !self.rules.keys().any(|path| Path::new(path).starts_with(SHARED_MEMORY))
    }

    pub(crate) fn protected(&self) -> impl Iterator<Item = &Path> {
        self.protected.iter().map(PathBuf::as_path)
    }

    /// What to look at before each command.
    pub(crate) fn watched(&self, mounts: bool) -> Watched {
        let whole = self.boundaries().map(|(path, _)| (path, false));
        if mounts {
            Watched::new(whole.chain(self.protected().map(|path| (path, false))))
        } else {
            Watched::new(whole.chain(self.split_folders().into_iter().map(|path| (path, true))))
        }
    }
}

/// JSON takes no `OsString` for a key.
mod as_pairs {
    use serde::{Deserializer, Serializer};

    use super::*;

    type Map = BTreeMap<OsString, Rule>;

    pub(super) fn serialize<S: Serializer>(rules: &Map, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(rules.iter().map(|(path, rule)| (Path::new(path), rule)))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Map, D::Error> {
        let pairs = Vec::<(PathBuf, Rule)>::deserialize(from)?;
        Ok(pairs.into_iter().map(|(path, rule)| (path.into(), rule)).collect())
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn rules(entries: &[(&str, Level, Origin)]) -> Rules {
        let mut rules = Rules::default();
        for &(path, level, origin) in entries {
            rules.add(Path::new(path), level, origin);
        }
        rules
    }

    #[test]
    fn the_workspace_opens_a_denied_folder_and_never_narrows_a_writable_one() {
        let rules = rules(&[
            ("/nil/denied", Level::Closed, Origin::Denied),
            ("/nil/denied/work", Level::Read, Origin::Implied),
            ("/nil/open", Level::Write, Origin::Named),
            ("/nil/open/work", Level::Read, Origin::Implied),
            ("/nil/open/vendor", Level::Read, Origin::Named),
        ]);
        let level = |path| rules.level(Path::new(path));
        assert_eq!(level("/nil/denied/work/a"), Level::Read);
        assert_eq!(level("/nil/denied/workshop"), Level::Closed);
        assert_eq!(level("/nil/open/work/a"), Level::Write);
        assert_eq!(level("/nil/open/vendor/a"), Level::Read);
    }

    #[test]
    fn naming_a_secret_opens_it_and_denying_beats_naming() {
        let mut rules = rules(&[
            ("/nil/a", Level::Read, Origin::Named),
            ("/nil/a", Level::Closed, Origin::Secret),
        ]);
        assert_eq!(rules.level(Path::new("/nil/a")), Level::Read);
        rules.add(Path::new("/nil/b/../a"), Level::Closed, Origin::Denied);
        assert_eq!(rules.level(Path::new("/nil/a")), Level::Closed);
    }

    fn path() -> impl Strategy<Value = PathBuf> {
        vec("[ab]", 0..4).prop_map(|names| Path::new("/nil").join(names.join("/")))
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        /// The kernel is given only the boundaries, while the file tools ask about single paths.
        #[test]
        fn the_boundaries_say_everything(entries in vec((path(), 0..5usize), 0..8), asked in path()) {
            use {Level::*, Origin::*};
            let kinds = [(Read, Implied), (Write, Implied), (Read, Named), (Write, Named), (Closed, Denied)];
            let mut rules = Rules::default();
            for (path, kind) in &entries {
                rules.add(path, kinds[*kind].0, kinds[*kind].1);
            }
            let nearest = rules.boundaries().filter(|(path, _)| asked.starts_with(path)).last();
            prop_assert_eq!(nearest.map_or(Closed, |(_, rule)| rule.level), rules.level(&asked));
        }
    }
}
