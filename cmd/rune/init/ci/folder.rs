//! The project's folder, and its place in the repository.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use rune_agent::{Stop, decode_text, read_limited};

const MAX_BYTES: u64 = 1 << 20;

pub(super) struct Folder {
    /// The top of the repository, or the folder itself outside of one.
    pub(super) top: PathBuf,
    /// The way from there to the folder. Empty at the top.
    pub(super) place: String,
}

impl Folder {
    pub(super) fn current() -> Result<Self, Stop> {
        let here = std::env::current_dir()
            .map_err(|error| Stop::Usage(format!("can't find the current folder: {error}")))?;
        let top = here.ancestors().find(|above| above.join(".git").exists()).unwrap_or(&here);
        let place = here.strip_prefix(top).ok().and_then(Path::to_str);
        let place = place.ok_or_else(|| Stop::Usage("the folder's name is not UTF-8".into()))?;
        Ok(Self { top: top.into(), place: place.into() })
    }

    /// A file of the project, as a path from the top.
    pub(super) fn path_of(&self, name: &str) -> String {
        Path::new(&self.place).join(name).display().to_string()
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.top.join(self.path_of(name)).is_file()
    }

    /// The nearest folder, up to the top, that has a `package.json` and one of these files. Else
    /// this one.
    pub(super) fn nearest_with(&self, names: &[&str]) -> Self {
        let at = |place: &str| Self { top: self.top.clone(), place: place.into() };
        let mut above = Path::new(&self.place).ancestors().filter_map(Path::to_str).map(at);
        let fits =
            |folder: &Self| folder.has("package.json") && names.iter().any(|it| folder.has(it));
        above.find(fits).unwrap_or_else(|| at(&self.place))
    }

    /// Empty if there is no such file.
    pub(super) fn read(&self, name: &str) -> Result<String, Stop> {
        if !self.has(name) {
            return Ok(String::new());
        }
        read(&self.top.join(self.path_of(name)))
            .map_err(|error| Stop::Usage(format!("can't read {name}: {error}")))
    }

    /// The version in the first of these files that holds a plain one.
    pub(super) fn version_in(&self, names: &[&str]) -> Result<Option<String>, Stop> {
        for name in names {
            let text = self.read(name)?;
            let mut lines = text.lines().map(str::trim);
            let line = lines.find(|line| !line.is_empty() && !line.starts_with('#'));
            if let Some(version) = line.and_then(|line| version(line.trim_start_matches('v'))) {
                return Ok(Some(version.into()));
            }
        }
        Ok(None)
    }
}

/// `text`, if it is numbers between dots, and so is safe in a command or an image's name.
pub(super) fn version(text: &str) -> Option<&str> {
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|c| c.is_ascii_digit());
    text.split('.').all(is_number).then_some(text)
}

/// A file's text, with plain line ends.
pub(super) fn read(path: &Path) -> io::Result<String> {
    let bytes = read_limited(File::open(path)?, MAX_BYTES)?;
    Ok(decode_text(&bytes).replace("\r\n", "\n"))
}
