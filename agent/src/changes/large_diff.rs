//! The hunks of a large text file.
//!
//! libgit2 needs more memory for each line than the line takes. So it sees only a window of both
//! texts at a time, and never the lines that are the same up to the next change.

use std::ops::Range;

use git2::{DiffOptions, Patch};
use memchr::{memchr, memchr_iter, memrchr};

use super::{Cancel, Result};

/// Whole lines of the old text, and those of the new text that take their place.
struct Edit {
    old: Range<usize>,
    new: Range<usize>,
}

pub(super) struct LargeDiff<'a> {
    pub(super) old: &'a [u8],
    pub(super) new: &'a [u8],
    pub(super) context_lines: usize,
    /// How much of each text is compared at once, unless the two have little in common there.
    pub(super) window_bytes: usize,
}

impl LargeDiff<'_> {
    pub(super) fn write_hunks(&self, patch: &mut Vec<u8>, cancel: &Cancel) -> Result<()> {
        let edits = self.edits(cancel)?;
        let are_near =
            |a: &Edit, b: &Edit| self.lines_after(a.old.end) >= self.lines_before(b.old.start);
        let mut old_lines = LineCounter::default();
        let mut new_lines = LineCounter::default();
        for hunk in edits.chunk_by(are_near) {
            let [first, last] = [&hunk[0], &hunk[hunk.len() - 1]];
            let old = self.lines_before(first.old.start)..self.lines_after(last.old.end);
            let new = first.new.start - (first.old.start - old.start)
                ..last.new.end + (old.end - last.old.end);
            let from = old_lines.name(self.old, old.clone());
            let to = new_lines.name(self.new, new);
            patch.extend(format!("@@ -{from} +{to} @@\n").bytes());
            let mut shown = old.start;
            for edit in hunk {
                write_lines(patch, b' ', &self.old[shown..edit.old.start]);
                write_lines(patch, b'-', &self.old[edit.old.clone()]);
                write_lines(patch, b'+', &self.new[edit.new.clone()]);
                shown = edit.old.end;
            }
            write_lines(patch, b' ', &self.old[shown..old.end]);
        }
        Ok(())
    }

    fn edits(&self, cancel: &Cancel) -> Result<Vec<Edit>> {
        let mut edits: Vec<Edit> = Vec::new();
        let mut window_bytes = self.window_bytes;
        loop {
            cancel.check()?;
            let (old, new) = edits.last().map_or((0, 0), |last| (last.old.end, last.new.end));
            if self.old[old..] == self.new[new..] {
                return Ok(edits);
            }
            let same = common_lines(&self.old[old..], &self.new[new..]);
            let old = window(self.old, old + same, window_bytes);
            let new = window(self.new, new + same, window_bytes);
            let is_all = old.end == self.old.len() && new.end == self.new.len();
            let mut found = self.edits_within(old.clone(), new.clone())?;
            if is_all {
                edits.extend(found);
                return Ok(edits);
            }
            // One that reaches the window's end may only be due to the cut.
            let cut = found.pop_if(|last| last.old.end == old.end || last.new.end == new.end);
            let settled = cut.map_or(old.end, |cut| cut.old.start) - old.start;
            let removed: usize = found.iter().map(|edit| edit.old.len()).sum();
            // A few lines in common, such as blank ones, may be so by chance.
            if (settled - removed) * 4 >= old.len().min(new.len()) && !found.is_empty() {
                edits.extend(found);
                window_bytes = self.window_bytes;
            } else {
                window_bytes *= 2;
            }
        }
    }

    fn edits_within(&self, old: Range<usize>, new: Range<usize>) -> Result<Vec<Edit>> {
        if old.is_empty() || new.is_empty() {
            return Ok(vec![Edit { old, new }]);
        }
        let mut options = DiffOptions::new();
        options.context_lines(0).force_text(true);
        let texts = [&self.old[old.clone()], &self.new[new.clone()]];
        let patch = Patch::from_buffers(texts[0], None, texts[1], None, Some(&mut options))?;
        let old_starts = line_starts(self.old, old);
        let new_starts = line_starts(self.new, new);
        let mut edits = Vec::new();
        for number in 0..patch.num_hunks() {
            let (hunk, _) = patch.hunk(number)?;
            edits.push(Edit {
                old: bytes_of(&old_starts, hunk.old_start(), hunk.old_lines()),
                new: bytes_of(&new_starts, hunk.new_start(), hunk.new_lines()),
            });
        }
        Ok(edits)
    }

    /// Where the context before a place in the old text starts.
    fn lines_before(&self, mut place: usize) -> usize {
        for _ in 0..self.context_lines {
            let Some(earlier) = place.checked_sub(1) else { break };
            place = memrchr(b'\n', &self.old[..earlier]).map_or(0, |end| end + 1);
        }
        place
    }

    /// Where the context after it ends.
    fn lines_after(&self, mut place: usize) -> usize {
        for _ in 0..self.context_lines {
            if place == self.old.len() {
                break;
            }
            place = window(self.old, place, 0).end;
        }
        place
    }
}

/// Counts a text's lines once, for hunks that come in order.
#[derive(Default)]
struct LineCounter {
    place: usize,
    lines: usize,
}

impl LineCounter {
    /// As a hunk's header names these lines.
    fn name(&mut self, text: &[u8], lines: Range<usize>) -> String {
        self.lines += memchr_iter(b'\n', &text[self.place..lines.start]).count();
        self.place = lines.start;
        let count = text[lines].split_inclusive(|byte| *byte == b'\n').count();
        format!("{},{count}", self.lines + usize::from(count > 0))
    }
}

/// The bytes of the whole lines that both begin with.
fn common_lines(old: &[u8], new: &[u8]) -> usize {
    let same = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    memrchr(b'\n', &old[..same]).map_or(0, |end| end + 1)
}

/// From `start` to the first end of a line past so many bytes.
fn window(text: &[u8], start: usize, bytes: usize) -> Range<usize> {
    let least = text.len().min(start + bytes);
    start..memchr(b'\n', &text[least..]).map_or(text.len(), |end| least + end + 1)
}

/// Where each line starts, and where the last one ends.
fn line_starts(text: &[u8], lines: Range<usize>) -> Vec<usize> {
    let mut starts = vec![lines.start];
    starts.extend(memchr_iter(b'\n', &text[lines.clone()]).map(|end| lines.start + end + 1));
    starts.push(lines.end);
    starts
}

/// A hunk counts lines from 1. Where it has none, it names the line before them.
fn bytes_of(starts: &[usize], start: u32, count: u32) -> Range<usize> {
    let first = (start - u32::from(count > 0)) as usize;
    starts[first]..starts[first + count as usize]
}

fn write_lines(patch: &mut Vec<u8>, mark: u8, lines: &[u8]) {
    for line in lines.split_inclusive(|byte| *byte == b'\n') {
        patch.push(mark);
        patch.extend(line);
        if !line.ends_with(b"\n") {
            patch.extend(b"\n\\ No newline at end of file\n");
        }
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn hunks(old: &[u8], new: &[u8], window_bytes: usize) -> Vec<u8> {
        let mut patch = Vec::new();
        let diff = LargeDiff { old, new, context_lines: 3, window_bytes };
        diff.write_hunks(&mut patch, &Cancel::default()).unwrap();
        patch
    }

    #[test]
    fn a_block_longer_than_the_window_costs_only_its_own_lines() {
        let lines = |numbers: Range<usize>| -> String {
            numbers.map(|number| format!("line {number}\n\n")).collect()
        };
        let old = lines(0..1000);
        let new = [lines(0..10), lines(5000..5100), lines(10..700), lines(800..1000)].concat();
        let patch = String::from_utf8(hunks(old.as_bytes(), new.as_bytes(), 100)).unwrap();
        let count = |mark| patch.lines().filter(|line| line.starts_with(mark)).count();
        assert_eq!([count('@'), count('+'), count('-')], [2, 200, 200]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn git_applies_the_hunks_and_gets_the_new_text(
            lines in vec((0..6u8, 0..12u8), 0..80),
            ends in (any::<bool>(), any::<bool>()),
            window_bytes in 1..60usize,
        ) {
            let [mut old, mut new] = [String::new(), String::new()];
            for (number, fate) in lines {
                for (text, lacks_it) in [(&mut old, fate == 0), (&mut new, fate == 1)] {
                    if !lacks_it {
                        *text += &format!("{number}\n");
                    }
                }
            }
            old += if ends.0 { "end" } else { "" };
            new += if ends.1 { "end" } else { "" };
            prop_assume!(old != new);
            let folder = tempfile::tempdir().unwrap();
            let hunks = hunks(old.as_bytes(), new.as_bytes(), window_bytes);
            let patch = [b"--- a/file\n+++ b/file\n", &hunks[..]].concat();
            std::fs::write(folder.path().join("patch"), patch).unwrap();
            std::fs::write(folder.path().join("file"), old).unwrap();
            let git = Command::new("git").args(["apply", "-v", "patch"]).current_dir(&folder).output();
            let said = String::from_utf8(git.unwrap().stderr).unwrap();
            prop_assert!(!said.contains("offset"), "{said}");
            prop_assert_eq!(std::fs::read_to_string(folder.path().join("file")).unwrap(), new);
        }
    }
}
