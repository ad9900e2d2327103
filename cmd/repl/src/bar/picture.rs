//! The directives of an `Image`, and the part of the screen that they give its picture.

use super::settings::parse_duration;

const MAX_CELLS: i64 = 4096;
const MAX_PIXELS: i64 = 65536;

/// Across, then down.
pub(crate) type Pair = (i64, i64);

#[derive(Clone, Copy)]
enum Length {
    Cells(i64),
    PercentOfBar(i64),
}

impl Length {
    fn cells(self, bar: i64) -> i64 {
        match self {
            Self::Cells(cells) => cells,
            Self::PercentOfBar(percent) => bar * percent / 100,
        }
    }
}

pub(crate) struct Picture {
    /// Tells it from the layout's other pictures, and is higher for a later one.
    pub(crate) number: usize,
    pub(crate) source: String,
    pub(crate) z_index: i32,
    pub(super) alt: String,
    width: Length,
    height: i64,
    reserve: Option<i64>,
    x_offset: Length,
    y_offset: i64,
    pixel_offset: Pair,
    fills: bool,
}

impl Default for Picture {
    fn default() -> Self {
        Self {
            number: 0,
            source: String::new(),
            z_index: 0,
            alt: "×".into(),
            width: Length::Cells(2),
            height: 1,
            reserve: None,
            x_offset: Length::Cells(0),
            y_offset: 0,
            pixel_offset: (0, 0),
            fills: false,
        }
    }
}

impl Picture {
    /// How much of the row it takes.
    pub(super) fn cells(&self) -> usize {
        self.reserve.unwrap_or(self.width.cells(0)) as usize
    }

    pub(super) fn direct(&mut self, name: &str, value: &str) -> Result<(), String> {
        let within = |least: i64, most: i64| {
            let number = value.trim_end_matches('%').parse().ok();
            let number = number.filter(|number| (least..=most).contains(number));
            number.ok_or(format!("`{name}` takes a number from {least} to {most}"))
        };
        let length = if value.ends_with('%') { Length::PercentOfBar } else { Length::Cells };
        let takes = |what: &str| Err(format!("`{name}` takes {what}"));
        let is_uri =
            ["file://", "http://", "https://"].iter().any(|start| value.starts_with(start));
        match name {
            "src" if is_uri => self.source = value.into(),
            "src" => return takes("a file://, http:// or https:// URI"),
            "alt" if value.contains(|c: char| c.is_control() && c != '\n') => {
                return takes("no control characters");
            }
            "alt" => self.alt = value.lines().next().unwrap_or_default().into(),
            "width" => self.width = length(within(1, MAX_CELLS)?),
            "height" => self.height = within(1, MAX_CELLS)?,
            "reserve" => self.reserve = Some(within(0, MAX_CELLS)?),
            "x_offset" => self.x_offset = length(within(-MAX_CELLS, MAX_CELLS)?),
            "y_offset" => self.y_offset = within(-MAX_CELLS, MAX_CELLS)?,
            "x_pixel_offset" => self.pixel_offset.0 = within(-MAX_PIXELS, MAX_PIXELS)?,
            "y_pixel_offset" => self.pixel_offset.1 = within(-MAX_PIXELS, MAX_PIXELS)?,
            "z_index" => self.z_index = within(i32::MIN.into(), i32::MAX.into())? as i32,
            "fit" if matches!(value, "contain" | "fill") => self.fills = value == "fill",
            "fit" => return takes("contain or fill"),
            // A chat has the whole terminal, and fetches a picture once: these two change nothing.
            "overflow" if matches!(value, "on" | "off" | "true" | "false") => {}
            "overflow" => return takes("on or off"),
            "ttl" => _ = parse_duration(value)?,
            _ => return Err(format!("`{name}` is no directive of Image")),
        }
        Ok(())
    }

    /// The top left corner and the size in pixels, for an element that starts at `column`. The
    /// picture stays whole on the screen, since one that reached past its foot would scroll it.
    pub(crate) fn area(
        &self,
        column: i64,
        natural: Pair,
        screen: Pair,
        cell: Pair,
    ) -> (Pair, Pair) {
        let columns = self.width.cells(screen.0).clamp(1, screen.0);
        let rows = self.height.min(screen.1);
        let room = (columns * cell.0, rows * cell.1);
        let contained = (
            (natural.0 * room.1 / natural.1).clamp(1, room.0),
            (natural.1 * room.0 / natural.0).clamp(1, room.1),
        );
        let size = if self.fills { room } else { contained };
        let first_column = column - (columns - 1) / 2 + self.x_offset.cells(screen.0);
        let first_row = screen.1 - rows + self.y_offset;
        let left = first_column * cell.0 + (room.0 - size.0) / 2 + self.pixel_offset.0;
        let top = first_row * cell.1 + (room.1 - size.1) / 2 + self.pixel_offset.1;
        let corner =
            (left.clamp(0, screen.0 * cell.0 - size.0), top.clamp(0, screen.1 * cell.1 - size.1));
        (corner, size)
    }
}
