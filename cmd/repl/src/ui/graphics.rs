//! The bar's pictures, in the kitty graphics protocol.

use std::collections::BTreeMap;
use std::fmt::Write;

use kitty_graphics_protocol::{Action, Command, CommandBuilder, CursorPolicy};
use kitty_graphics_protocol::{DeleteTarget, ImageFormat};

use super::bitmap::Bitmap;
use super::terminal::Terminal;
use crate::bar::{Pair, Picture};

/// The answer to [`question`] from a terminal that can draw. Most others give none.
pub(super) const YES: &str = "Gi=1;OK";

/// Asks whether the terminal would take a picture of one pixel.
pub(super) fn question() -> String {
    let query = Command::builder().action(Action::Query).image_id(1).format(ImageFormat::Rgb);
    query.dimensions(1, 1).build().serialize(&[0; 3]).unwrap_or_default()
}

struct Loaded {
    bitmap: Bitmap,
    /// The size at which the terminal holds it.
    sent: Option<Pair>,
}

pub(super) struct Graphics {
    /// Random, since all the programs on a terminal share its IDs.
    first_id: u32,
    /// By the picture's number.
    loaded: BTreeMap<usize, Loaded>,
}

impl Default for Graphics {
    fn default() -> Self {
        Self { first_id: fastrand::u32(2..1 << 30), loaded: BTreeMap::new() }
    }
}

impl Graphics {
    pub(super) fn add(&mut self, number: usize, bitmap: Bitmap) {
        self.loaded.insert(number, Loaded { bitmap, sent: None });
    }

    pub(super) fn numbers(&self) -> Vec<usize> {
        self.loaded.keys().copied().collect()
    }

    /// Every frame does this, since a picture scrolls with the text. Its one placement then moves.
    pub(super) fn place(&mut self, picture: &Picture, column: usize, screen: Pair) -> String {
        let mut bytes = String::new();
        let command = self.command(picture.number);
        let Some(Loaded { bitmap, sent }) = self.loaded.get_mut(&picture.number) else {
            return bytes;
        };
        let cell = Terminal::cell_size();
        let ((left, top), size) = picture.area(column as i64, bitmap.size, screen, cell);
        if sent.replace(size) != Some(size) {
            let send = command.clone().action(Action::Transmit).format(ImageFormat::Rgba);
            let send = send.dimensions(size.0 as u32, size.1 as u32).build();
            bytes.extend(send.serialize_chunked(&bitmap.scaled(size)).into_iter().flatten());
        }
        let _ = write!(bytes, "\x1b[{};{}H", top / cell.1 + 1, left / cell.0 + 1);
        let place = command
            .action(Action::Place)
            .placement_id(1)
            .cell_offset((left % cell.0) as u32, (top % cell.1) as u32)
            .z_index(picture.z_index)
            .cursor_policy(CursorPolicy::NoMove);
        bytes.extend(place.build().serialize(&[]));
        bytes
    }

    /// Takes the pictures off the screen and out of the terminal's memory.
    pub(super) fn remove(&mut self) -> String {
        let mut bytes = String::new();
        for number in self.numbers() {
            let delete = self.command(number).action(Action::Delete);
            let delete = delete.delete_target(DeleteTarget::ById { free_data: true });
            bytes.extend(delete.build().serialize(&[]));
        }
        for loaded in self.loaded.values_mut() {
            loaded.sent = None;
        }
        bytes
    }

    /// It asks for no answer, which would arrive as keys.
    fn command(&self, number: usize) -> CommandBuilder {
        Command::builder().image_id(self.first_id + number as u32).quiet(2)
    }
}
