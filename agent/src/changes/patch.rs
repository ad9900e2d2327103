//! Changes as a patch in git's format.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use git2::{
    DiffFormat, DiffOptions, FileMode, Index, IndexEntry, IndexTime, Mempack, ObjectFormat,
    ObjectType, Odb, Oid, Repository,
};

use super::large_diff::LargeDiff;
use super::snapshot::{Changes, Version};
use super::{Cancel, Result, refuse};

const MAX_PATCH_BYTES: usize = 256 << 20;
/// A text that is longer is compared piece by piece.
const WINDOW_BYTES: usize = 1 << 20;
const USUAL_CONTEXT_LINES: u32 = 3;

#[derive(Clone, Copy)]
pub(super) enum Style {
    ToApply,
    ToRead { context_lines: u32 },
}

/// A file before and after, where it exists.
type Sides = [Option<Version>; 2];

struct Renderer<'a> {
    /// In memory: nothing is written to the checkout's, and its settings can't bend the format.
    scratch: Repository,
    memory: Mempack<'a>,
    format: ObjectFormat,
    style: Style,
}

pub(super) fn render(changes: &Changes, style: Style, cancel: &Cancel) -> Result<Vec<u8>> {
    let mut patch = Vec::new();
    if changes.list.is_empty() {
        return Ok(patch);
    }
    let format = changes.repo.as_ref().map_or(ObjectFormat::Sha1, |repo| repo.git.object_format());
    let objects = Odb::new_ext(format)?;
    let memory = objects.add_new_mempack_backend(1)?;
    let scratch = Repository::from_odb(Odb::new_ext(format)?)?;
    scratch.set_odb(&objects)?;
    scratch.set_config(&git2::Config::new()?)?;
    scratch.set_index(&mut Index::new_ext(format)?)?;
    let renderer = Renderer { scratch, memory, format, style };
    for change in &changes.list {
        cancel.check()?;
        let path = changes.snapshot.prefix.join(&change.path);
        let sides = Sides::from(changes.versions(change)?);
        if is_large_text(&sides) {
            renderer.write_large(&path, &sides, &mut patch, cancel)?;
        } else {
            renderer.write(&path, sides, DiffFormat::Patch, &mut patch)?;
        }
        if patch.len() > MAX_PATCH_BYTES {
            return refuse("it is larger than 256 MB; list build products in .gitignore");
        }
    }
    Ok(patch)
}

fn is_large_text(sides: &Sides) -> bool {
    let is_text =
        |side: &Version| side.mode != FileMode::Link && memchr::memchr(0, &side.bytes).is_none();
    sides.iter().flatten().any(|side| side.bytes.len() > WINDOW_BYTES)
        && sides.iter().flatten().all(is_text)
}

impl Renderer<'_> {
    fn write(
        &self,
        path: &Path,
        sides: Sides,
        part: DiffFormat,
        patch: &mut Vec<u8>,
    ) -> Result<()> {
        let mut options = DiffOptions::new();
        options.context_lines(self.context_lines());
        if let Style::ToApply = self.style {
            options.show_binary(true);
            options.id_abbrev(if self.format == ObjectFormat::Sha1 { 40 } else { 64 });
        }
        let [before, after] = sides.map(|side| -> Result<Index> {
            let mut index = Index::new_ext(self.format)?;
            if let Some(side) = side {
                index.add(&entry(path, side.mode, self.scratch.blob(&side.bytes)?))?;
            }
            Ok(index)
        });
        let diff = self.scratch.diff_index_to_index(&before?, &after?, Some(&mut options))?;
        diff.print(part, |_, _, line| {
            if let mark @ ('+' | '-' | ' ') = line.origin() {
                patch.push(mark as u8);
            }
            patch.extend(line.content());
            true
        })?;
        Ok(self.memory.reset()?)
    }

    /// libgit2 writes the header for tiny stand-ins, whose ids then give way to the real ones.
    fn write_large(
        &self,
        path: &Path,
        sides: &Sides,
        patch: &mut Vec<u8>,
        cancel: &Cancel,
    ) -> Result<()> {
        let is_sha1 = self.format == ObjectFormat::Sha1;
        let mut ids = [if is_sha1 { Oid::ZERO_SHA1 } else { Oid::ZERO_SHA256 }; 2];
        let mut stand_ins = Sides::default();
        for (position, side) in sides.iter().enumerate() {
            let Some(side) = side else { continue };
            ids[position] = Oid::hash_object_ext(ObjectType::Blob, &side.bytes, self.format)?;
            let bytes = ids[position].to_string().into();
            stand_ins[position] = Some(Version { mode: side.mode, bytes });
        }
        let mut header = Vec::new();
        self.write(path, stand_ins, DiffFormat::PatchHeader, &mut header)?;
        for line in header.split_inclusive(|byte| *byte == b'\n') {
            let mut rest = line;
            if line.starts_with(b"index ") {
                patch.extend(format!("index {}..{}", ids[0], ids[1]).bytes());
                let is_id = |byte: &&u8| byte.is_ascii_hexdigit() || **byte == b'.';
                rest = &line[b"index ".len()..];
                rest = &rest[rest.iter().take_while(is_id).count()..];
            }
            patch.extend(rest);
        }
        let [old, new] = sides.each_ref().map(|side| side.as_ref().map_or(&[][..], |it| &it.bytes));
        let context_lines = self.context_lines() as usize;
        LargeDiff { old, new, context_lines, window_bytes: WINDOW_BYTES }.write_hunks(patch, cancel)
    }

    fn context_lines(&self) -> u32 {
        match self.style {
            Style::ToApply => USUAL_CONTEXT_LINES,
            Style::ToRead { context_lines } => context_lines,
        }
    }
}

/// An index entry with no times, so that git looks at the file itself.
pub(super) fn entry(path: &Path, mode: FileMode, id: Oid) -> IndexEntry {
    let never = IndexTime::new(0, 0);
    IndexEntry {
        ctime: never,
        mtime: never,
        dev: 0,
        ino: 0,
        mode: mode.into(),
        uid: 0,
        gid: 0,
        file_size: 0,
        id,
        flags: 0,
        flags_extended: 0,
        path: path.as_os_str().as_bytes().into(),
    }
}
