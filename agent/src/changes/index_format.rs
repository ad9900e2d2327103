//! Reads git's index, as gitformat-index(5) describes it. libgit2 refuses a sparse or a split one,
//! and takes as long as `git status` to read a plain one.

use std::fs;

use git2::{Index, IndexEntry, IndexTime, ObjectFormat, Oid, Repository};

use super::repo::Repo;
use super::{Result, refuse};

/// In an entry's `flags`: `flags_extended` follows.
const EXTENDED: u16 = 0x4000;
/// In `flags_extended`: the file lies outside the sparse checkout.
pub(super) const SKIP_WORKTREE: u16 = 0x4000;
const FOLDER_MODE: u32 = 0o040000;
const MAX_PATH_BYTES: usize = 4096;
const MIN_ENTRY_BYTES: usize = 62;

/// An entry for each file, in order of path. Like git, this doesn't verify the checksum.
pub(super) fn entries(repo: &Repo) -> Result<Vec<IndexEntry>> {
    let bytes = fs::read(repo.git.path().join("index"))?;
    let mut reader = Reader::new(&bytes, repo.git.object_format());
    let entries = reader.entries()?;
    match reader.next_vital_extension()? {
        None => Ok(entries),
        Some(_) => Ok(repo.index()?.iter().collect()),
    }
}

/// The repository's index as a plain one in memory. `None` if it is neither sparse nor split.
pub(super) fn read(git: &Repository) -> Result<Option<Index>> {
    let format = git.object_format();
    let bytes = fs::read(git.path().join("index"))?;
    let mut reader = Reader::new(&bytes, format);
    let mut entries = reader.entries()?;
    let mut is_special = false;
    while let Some((name, data)) = reader.next_vital_extension()? {
        match name {
            b"link" => entries = join_with_shared(git, entries, data)?,
            b"sdir" => {}
            _ => return Ok(None),
        }
        is_special = true;
    }
    if !is_special {
        return Ok(None);
    }
    let mut index = Index::new_ext(format)?;
    for entry in entries {
        if entry.mode == FOLDER_MODE {
            add_folder(git, &entry, &mut index)?;
        } else {
            index.add(&entry)?;
        }
    }
    Ok(Some(index))
}

/// A sparse index has one entry for each folder that is not checked out.
fn add_folder(git: &Repository, folder: &IndexEntry, index: &mut Index) -> Result<()> {
    let mut files = Index::new_ext(git.object_format())?;
    files.read_tree(&git.find_tree(folder.id)?)?;
    for mut file in files.iter() {
        file.path = [&folder.path[..], &file.path].concat();
        file.flags |= EXTENDED;
        file.flags_extended |= SKIP_WORKTREE;
        index.add(&file)?;
    }
    Ok(())
}

/// A split index lists which entries of a shared one are deleted and which are replaced. Its own
/// entries are the replacements, in order and with no paths, and then the additions.
fn join_with_shared(
    git: &Repository,
    own: Vec<IndexEntry>,
    mut link: Reader,
) -> Result<Vec<IndexEntry>> {
    let id = link.id()?;
    if id.is_zero() {
        return Ok(own);
    }
    let path = git.path().join(format!("sharedindex.{id}"));
    if !path.is_file() {
        return refuse(format!("{} is missing", path.display()));
    }
    let shared = Index::open_ext(&path, git.object_format())?;
    let deleted = link.bitmap(shared.len())?;
    let replaced = link.bitmap(shared.len())?;
    let mut own = own.into_iter();
    let mut entries = Vec::new();
    for (position, mut entry) in shared.iter().enumerate() {
        if replaced[position] {
            let Some(replacement) = own.next() else { return damaged() };
            entry = IndexEntry { path: entry.path, ..replacement };
        }
        if !deleted[position] {
            entries.push(entry);
        }
    }
    entries.extend(own);
    Ok(entries)
}

fn damaged<T>() -> Result<T> {
    refuse("git's index is damaged")
}

struct Reader<'a> {
    rest: &'a [u8],
    id_bytes: usize,
}

impl<'a> Reader<'a> {
    fn new(bytes: &'a [u8], format: ObjectFormat) -> Self {
        Self { rest: bytes, id_bytes: if format == ObjectFormat::Sha1 { 20 } else { 32 } }
    }

    /// Its name and its data. A reader may pass over those whose name has a capital.
    fn next_vital_extension(&mut self) -> Result<Option<(&'a [u8], Self)>> {
        // A checksum ends the file.
        while self.rest.len() > self.id_bytes {
            let name = self.take(4)?;
            let length = self.u32()?;
            let data = Self { rest: self.take(length as usize)?, ..*self };
            if !name[0].is_ascii_uppercase() {
                return Ok(Some((name, data)));
            }
        }
        Ok(None)
    }

    fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..count).map_or_else(damaged, Ok)
    }

    fn number(&mut self, bytes: usize) -> Result<u64> {
        Ok(self.take(bytes)?.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte)))
    }

    fn u32(&mut self) -> Result<u32> {
        let Some((bytes, rest)) = self.rest.split_first_chunk() else { return damaged() };
        self.rest = rest;
        Ok(u32::from_be_bytes(*bytes))
    }

    fn id(&mut self) -> Result<Oid> {
        Ok(Oid::from_bytes(self.take(self.id_bytes)?)?)
    }

    fn time(&mut self) -> Result<IndexTime> {
        Ok(IndexTime::new(self.u32()? as i32, self.u32()?))
    }

    fn entries(&mut self) -> Result<Vec<IndexEntry>> {
        let signature = self.take(4)?;
        let version = self.u32()?;
        if signature != b"DIRC" || !(2..=4).contains(&version) {
            return damaged();
        }
        let count = self.u32()? as usize;
        let mut entries: Vec<IndexEntry> =
            Vec::with_capacity(count.min(self.rest.len() / MIN_ENTRY_BYTES));
        for _ in 0..count {
            let start = self.rest.len();
            let mut entry = self.entry_without_path()?;
            if version == 4 {
                let previous = entries.last().map_or(&[][..], |previous| &previous.path);
                let Some(kept) = previous.len().checked_sub(self.varint()?) else {
                    return damaged();
                };
                entry.path = [&previous[..kept], self.text()?].concat();
            } else {
                entry.path = self.text()?.into();
                let length = start - self.rest.len();
                self.take(length.next_multiple_of(8) - length)?;
            }
            if entry.path.len() > MAX_PATH_BYTES {
                return damaged();
            }
            entries.push(entry);
        }
        Ok(entries)
    }

    fn entry_without_path(&mut self) -> Result<IndexEntry> {
        let mut entry = IndexEntry {
            ctime: self.time()?,
            mtime: self.time()?,
            dev: self.u32()?,
            ino: self.u32()?,
            mode: self.u32()?,
            uid: self.u32()?,
            gid: self.u32()?,
            file_size: self.u32()?,
            id: self.id()?,
            flags: self.number(2)? as u16,
            flags_extended: 0,
            path: Vec::new(),
        };
        if entry.flags & EXTENDED != 0 {
            entry.flags_extended = self.number(2)? as u16;
        }
        Ok(entry)
    }

    /// The bytes up to a NUL, which is passed over.
    fn text(&mut self) -> Result<&'a [u8]> {
        let Some(length) = memchr::memchr(0, self.rest) else { return damaged() };
        Ok(&self.take(length + 1)?[..length])
    }

    /// Seven bits a byte, and each further byte also adds one. Two bytes cover any path's length.
    fn varint(&mut self) -> Result<usize> {
        let first = self.number(1)? as usize;
        if first < 0x80 {
            return Ok(first);
        }
        let second = self.number(1)? as usize;
        if second < 0x80 { Ok((first - 0x80 + 1) << 7 | second) } else { damaged() }
    }

    /// The first `count` bits of an EWAH bitmap. In it, a marker word stands for a run of words
    /// whose bits are all the same, and says how many plain words follow.
    fn bitmap(&mut self, count: usize) -> Result<Vec<bool>> {
        let mut bits = Vec::new();
        if !self.rest.is_empty() {
            let _bit_count = self.u32()?;
            let word_count = self.u32()? as usize;
            let mut words = Reader { rest: self.take(word_count * 8)?, ..*self };
            let _last_marker = self.u32()?;
            while !words.rest.is_empty() {
                let marker = words.number(8)?;
                let run = (marker >> 1) as u32 as usize * 64;
                bits.resize(count.min(bits.len() + run), marker & 1 == 1);
                for _ in 0..marker >> 33 {
                    let word = words.number(8)?;
                    bits.extend((0..64).map(|bit| word >> bit & 1 == 1));
                }
            }
        }
        bits.resize(count, false);
        Ok(bits)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Reader;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_bytes_are_read_or_refused(
            version in 2u8..5,
            body in prop::collection::vec(prop_oneof![Just(0), any::<u8>()], 0..300),
        ) {
            let bytes = [b"DIRC", &[0, 0, 0, version, 0, 0, 0, 2][..], &body].concat();
            if let Ok(entries) = (Reader { rest: &bytes, id_bytes: 20 }).entries() {
                prop_assert_eq!(entries.len(), 2);
            }
            let bytes = [&[0, 0, 0, 0, 0, 0, 0, 1][..], &body].concat();
            if let Ok(bits) = (Reader { rest: &bytes, id_bytes: 20 }).bitmap(100) {
                prop_assert_eq!(bits.len(), 100);
            }
        }
    }
}
