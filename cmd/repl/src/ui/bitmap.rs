//! A PNG from a file or a server, as pixels.

use std::error::Error;
use std::fs::File;
use std::io::Cursor;
use std::time::Duration;

use png::{ColorType, Decoder, Transformations};
use reqwest::Url;
use reqwest::redirect::Policy;
use rune_agent::{describe_http_error, http_client, read_body, read_limited};

use crate::bar::Pair;

const MAX_BYTES: usize = 2 << 20;
const MAX_SIDE: u32 = 2048;
const FETCH_TIME: Duration = Duration::from_secs(20);

type Failure = Box<dyn Error + Send + Sync>;

pub(crate) struct Bitmap {
    pub(super) size: Pair,
    /// Red, green, blue and opacity, row after row.
    pixels: Vec<[u8; 4]>,
}

impl Bitmap {
    pub(super) async fn load(source: &str) -> Result<Self, String> {
        // The rest of an address may hold a credential.
        let path = source.split(['?', '#']).next().unwrap_or_default();
        let name = path.rsplit(['/', '@']).next().unwrap_or_default();
        let loaded = read(source).await.and_then(|bytes| Self::decode(&bytes));
        loaded.map_err(|error| format!("can't show the picture `{name}`: {error}"))
    }

    fn decode(bytes: &[u8]) -> Result<Self, Failure> {
        let broken = |error| format!("it is not a whole PNG file ({error})");
        let mut decoder = Decoder::new(Cursor::new(bytes));
        decoder.set_transformations(Transformations::ALPHA | Transformations::STRIP_16);
        let mut reader = decoder.read_info().map_err(broken)?;
        let (width, height) = reader.info().size();
        if width.max(height) > MAX_SIDE {
            return Err(format!("it may be {MAX_SIDE} pixels wide and high at most").into());
        }
        let mut samples = vec![0; reader.output_buffer_size().unwrap_or_default()];
        let frame = reader.next_frame(&mut samples).map_err(broken)?;
        let pixels = if frame.color_type == ColorType::GrayscaleAlpha {
            samples.as_chunks().0.iter().map(|&[grey, alpha]| [grey, grey, grey, alpha]).collect()
        } else {
            samples.as_chunks().0.to_vec()
        };
        Ok(Self { size: (width.into(), height.into()), pixels })
    }

    /// Terminals differ in how they would fit a picture to its cells, so they get the exact pixels.
    pub(super) fn scaled(&self, (width, height): Pair) -> Vec<u8> {
        let span = |index: i64, old: i64, new: i64| {
            let start = index * old / new;
            start..((index + 1) * old / new).max(start + 1)
        };
        let mut scaled = Vec::new();
        for y in 0..height {
            for x in 0..width {
                let covered = span(y, self.size.1, height).flat_map(|row| {
                    span(x, self.size.0, width).map(move |column| row * self.size.0 + column)
                });
                scaled.extend(average(covered.filter_map(|at| self.pixels.get(at as usize))));
            }
        }
        scaled
    }
}

/// A pixel's colour counts as much as it is opaque.
fn average<'a>(pixels: impl Iterator<Item = &'a [u8; 4]>) -> [u8; 4] {
    let mut colour = [0; 3];
    let mut opacity = 0;
    let mut count = 0;
    for pixel in pixels {
        for (sum, part) in colour.iter_mut().zip(pixel) {
            *sum += u64::from(*part) * u64::from(pixel[3]);
        }
        opacity += u64::from(pixel[3]);
        count += 1;
    }
    let [red, green, blue] = colour.map(|sum| (sum / opacity.max(1)) as u8);
    [red, green, blue, (opacity / count.max(1)) as u8]
}

async fn read(source: &str) -> Result<Vec<u8>, Failure> {
    let url = Url::parse(source)?;
    if url.scheme() != "file" {
        return fetch(url).await;
    }
    let path = url.to_file_path().map_err(|()| "write its whole path, as in file:///a/b.png")?;
    // A pipe would never open.
    if !path.metadata()?.is_file() {
        return Err("it is not a regular file".into());
    }
    Ok(read_limited(File::open(path)?, MAX_BYTES as u64)?)
}

async fn fetch(url: Url) -> Result<Vec<u8>, Failure> {
    let broke = |error| describe_http_error(&error);
    let client = http_client().redirect(Policy::limited(5)).timeout(FETCH_TIME).build();
    let mut response = client.map_err(broke)?.get(url).send().await.map_err(broke)?;
    if !response.status().is_success() {
        return Err(format!("the server answered {}", response.status()).into());
    }
    let bytes = read_body(&mut response, MAX_BYTES).await.map_err(broke)?;
    Ok(read_limited(bytes.as_slice(), MAX_BYTES as u64)?)
}
