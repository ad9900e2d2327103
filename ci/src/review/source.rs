//! A finding beside the file that it is about: its fingerprint, and its suggestion applied.

use std::collections::HashMap;
use std::path::Path;

use rune_agent::{BranchDiff, Config, sha256};

use super::Finding;

/// A file as HEAD has it. Empty if there is none.
pub(super) struct Source(Vec<u8>);

impl Source {
    pub(super) fn read(file: &str, config: &Config) -> Self {
        Self(BranchDiff::file_at_head(Path::new(file), config).unwrap_or_default())
    }

    fn lines(&self) -> Vec<&[u8]> {
        self.0.split_inclusive(|byte| *byte == b'\n').collect()
    }

    /// Gives each of this file's findings its fingerprint. `path` starts at the checkout's top.
    ///
    /// It stands for the path, the flagged line's text, which of the lines with that text it is, and
    /// which of that line's findings. So neither new wording nor a line above it changes it.
    pub(super) fn fingerprint(&self, path: &str, findings: &mut [&mut Finding]) {
        let lines = self.lines();
        let mut on_line: HashMap<(&[u8], usize), usize> = HashMap::new();
        for finding in findings {
            let (above, rest) = lines.split_at(lines.len().min(finding.line as usize - 1));
            let text = rest.first().map_or(&[][..], |line| line.trim_ascii());
            let twins = above.iter().filter(|line| line.trim_ascii() == text).count();
            let count = on_line.entry((text, twins)).or_default();
            let facts = [format!("{path}\0{twins}\0{count}\0").as_bytes(), text].concat();
            *count += 1;
            finding.fingerprint = sha256(&facts)[..32].into();
        }
    }

    /// The file with the finding's suggestion in it, in the file's line endings. `None` if it has no
    /// such lines, or isn't text that a forge could apply a suggestion to.
    pub(super) fn with_suggestion(&self, finding: &Finding) -> Option<Vec<u8>> {
        let lines = self.lines();
        let (start, end) = (finding.line as usize - 1, finding.last_line() as usize);
        let old = lines.get(start..end)?;
        if self.0.contains(&0) {
            return None;
        }
        let ending = if lines[0].ends_with(b"\r\n") { "\r\n" } else { "\n" };
        let mut new = finding.suggestion.as_ref()?.lines().collect::<Vec<_>>().join(ending);
        if finding.suggestion.as_deref() != Some("") && old.last()?.ends_with(b"\n") {
            new += ending;
        }
        if old[0].starts_with("\u{feff}".as_bytes()) {
            new = format!("\u{feff}{}", new.trim_start_matches('\u{feff}'));
        }
        Some([&lines[..start].concat(), new.as_bytes(), &lines[end..].concat()].concat())
    }

    pub(super) fn is(&self, bytes: &[u8]) -> bool {
        self.0 == bytes
    }
}
