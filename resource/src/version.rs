//! A version: ASCII fields, one of which carries the answer. `docs/reference/concourse.md` describes the
//! format.

use std::collections::BTreeMap;
use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use flate2::Compression;
use flate2::bufread::{DeflateDecoder, DeflateEncoder};
use rune_agent::{Log, Stop, shorten};
use serde::Serialize;
use serde_json::Value;

use crate::record::Record;
use crate::seal::Seal;
use crate::settings::Settings;

const FORMAT: &str = "1";
/// Above this, a version starts to cover the log on Concourse's build page.
const COMFORTABLE_BYTES: usize = 4 << 10;
/// What is kept of a prompt that would push a version past that.
const SHORT_PROMPT_BYTES: usize = 1 << 10;
const MAX_UNPACKED_BYTES: usize = 16 << 20;
const TASK_MODE: &str = "The whole answer is in the log above. For large results run Rune in task mode, \
    and write them to an output";

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Version(BTreeMap<String, String>);

/// What a later check compares, beside the answer's digest.
#[derive(Default)]
pub(crate) struct Fingerprints {
    pub(crate) watch: Option<String>,
    pub(crate) on: Option<String>,
}

impl Version {
    /// The one version of a resource that has no prompt to check.
    pub(crate) fn latest() -> Self {
        Self([("ref".into(), "latest".into())].into())
    }

    pub(crate) fn given(value: Value) -> Result<Option<Self>, Stop> {
        let fields: Option<BTreeMap<_, _>> = serde_json::from_value(value)
            .map_err(|_| Stop::Usage("version: expected a table whose values are text".into()))?;
        Ok(fields.filter(|fields| !fields.is_empty()).map(Self))
    }

    pub(crate) fn field(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The version of a run, within the settings' limit on size.
    pub(crate) fn issue(
        run_id: &str,
        record: &Record,
        fingerprints: Fingerprints,
        settings: &Settings,
        log: &Log,
    ) -> Result<Self, Stop> {
        let fields = [
            ("ref", Some(record.reference())),
            ("format", Some(FORMAT.into())),
            ("run", Some(run_id.into())),
            ("watch", fingerprints.watch),
            ("on", fingerprints.on),
        ];
        let bare = Self(
            fields.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect(),
        );
        if !settings.carry_answer {
            return Ok(bare.with("carry", "none"));
        }
        if !settings.seal.has_key() && settings.config.signs_in() {
            log.warn(
                "the version is not sealed, so anyone who sees the pipeline can read the answer in \
                 it; set `source.encryption_key`",
            );
        }
        let most = settings.max_version_bytes;
        let mut version = bare.carrying(record, &settings.seal);
        let fits =
            version.as_ref().is_ok_and(|version| version.size() <= most.min(COMFORTABLE_BYTES));
        if !fits && record.prompt.len() > SHORT_PROMPT_BYTES {
            let prompt = shorten(&record.prompt, SHORT_PROMPT_BYTES).into();
            version = bare.carrying(&Record { prompt, ..record.clone() }, &settings.seal);
        }
        let version = version?;
        let size = version.size();
        if size > most {
            let problem =
                format!("the version would take {size} bytes, and `max_version_bytes` is {most}");
            return Err(Stop::Failed(format!("{problem}. {TASK_MODE}")));
        }
        if size > COMFORTABLE_BYTES {
            log.warn(&format!(
                "the version takes {size} bytes; above 4 KiB it covers part of Concourse's build page. \
                 Ask for a shorter answer, or use task mode"
            ));
        }
        Ok(version)
    }

    /// The record that this version carries, if it carries one. An altered version is an error.
    pub(crate) fn open(&self, seal: &Seal) -> Result<Option<Record>, Stop> {
        let refuse = |problem: &str| Err(Stop::Failed(format!("this version {problem}")));
        let data = match (self.field("format"), self.field("carry"), self.field("data")) {
            (None, None, None) if self.field("run").is_none() => return Ok(None),
            (Some(format), ..) if format != FORMAT => {
                let format = shorten(format, 20);
                return refuse(&format!(
                    "has format {format}, and this Rune reads {FORMAT}: use a newer image"
                ));
            }
            (Some(_), Some("none"), None) => return Ok(None),
            (Some(_), Some(carry), Some(data)) if carry == carry_mark(seal) => data,
            (Some(_), Some("sealed"), Some(_)) => {
                return refuse(
                    "is sealed, and `source` has no `encryption_key` or `api_key` to open it",
                );
            }
            // Anybody could have made it, so it is no good to a pipeline that has a key.
            (Some(_), Some("plain"), Some(_)) => {
                return refuse("is not sealed, though `source` has a key");
            }
            _ => return refuse("was altered: it lacks some of its fields"),
        };
        let Some(packed) =
            BASE64.decode(data).ok().and_then(|closed| seal.open(&self.header(), &closed))
        else {
            return refuse(
                "was altered, or was sealed under another `encryption_key` or `api_key`",
            );
        };
        match unpack(&packed) {
            Ok(record) if self.field("ref") == Some(&record.reference()) => Ok(Some(record)),
            Ok(_) => refuse("was altered: its answer doesn't have the digest in `ref`"),
            Err(problem) => refuse(&format!("can't be unpacked: {problem}")),
        }
    }

    fn carrying(&self, record: &Record, seal: &Seal) -> Result<Self, Stop> {
        let version = self.clone().with("carry", carry_mark(seal));
        let packed =
            pack(record).map_err(|problem| Stop::Failed(format!("{problem}. {TASK_MODE}")))?;
        let closed = seal.close(&version.header(), packed);
        let closed = closed
            .ok_or_else(|| Stop::Failed("can't seal the version: no random numbers".into()))?;
        Ok(version.with("data", &BASE64.encode(closed)))
    }

    fn with(mut self, name: &str, value: &str) -> Self {
        self.0.insert(name.into(), value.into());
        self
    }

    /// Every other field, which the seal covers too.
    fn header(&self) -> Vec<u8> {
        let fields = self.0.iter().filter(|(name, _)| *name != "data");
        Value::from_iter(fields.map(|(name, value)| (name.as_str(), value.as_str())))
            .to_string()
            .into()
    }

    /// As JSON. No field of a new version needs an escape.
    fn size(&self) -> usize {
        1 + self
            .0
            .iter()
            .map(|(name, value)| name.len() + value.len() + r#""":"","#.len())
            .sum::<usize>()
    }
}

fn carry_mark(seal: &Seal) -> &'static str {
    if seal.has_key() { "sealed" } else { "plain" }
}

fn pack(record: &Record) -> Result<Vec<u8>, String> {
    let json = serde_json::to_vec(record).map_err(|error| error.to_string())?;
    if json.len() > MAX_UNPACKED_BYTES {
        return Err("a version can't carry more than 16 MiB".into());
    }
    let mut packed = Vec::new();
    DeflateEncoder::new(&json[..], Compression::best())
        .read_to_end(&mut packed)
        .map_err(|error| error.to_string())?;
    Ok(packed)
}

fn unpack(packed: &[u8]) -> Result<Record, String> {
    let mut json = Vec::new();
    let mut bounded = DeflateDecoder::new(packed).take(MAX_UNPACKED_BYTES as u64 + 1);
    if bounded.read_to_end(&mut json).map_err(|error| error.to_string())? > MAX_UNPACKED_BYTES {
        return Err("it holds more than 16 MiB".into());
    }
    serde_json::from_slice(&json).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use rune_agent::Secret;

    use super::*;

    fn record(response: String) -> Record {
        let (prompt, model, timestamp) = Default::default();
        Record {
            prompt,
            response,
            structured: false,
            model,
            timestamp,
            tokens: 1,
            steps: 1,
            denials: 0,
        }
    }

    fn version(record: &Record, seal: &Seal) -> Option<Version> {
        let bare = Version::latest()
            .with("ref", &record.reference())
            .with("format", FORMAT)
            .with("run", "1-a");
        bare.carrying(record, seal).ok()
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), cases: 64, failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn any_text_comes_back_and_any_change_is_refused(
            text in any::<Vec<char>>(), keyed: bool, field: prop::sample::Index, place: prop::sample::Index,
        ) {
            let seal = Seal::new(keyed.then(|| Secret::new("a key")).as_ref());
            let record = record(text.into_iter().collect());
            let whole = version(&record, &seal).unwrap_or_else(Version::latest);
            prop_assert_eq!(whole.open(&seal).ok().flatten(), Some(record));
            prop_assert_eq!(whole.size(), serde_json::json!(whole).to_string().len());

            let (name, mut value) = field.get(&Vec::from_iter(whole.0.clone())).clone();
            let at = place.index(value.len());
            value.replace_range(at..=at, if value[at..].starts_with('A') { "B" } else { "A" });
            prop_assert!(whole.clone().with(&name, &value).open(&seal).is_err());
            let mut partial = whole;
            partial.0.remove(&name);
            prop_assert!(partial.open(&seal).is_err());
        }
    }

    #[test]
    fn unpacking_is_bounded() {
        let spaces =
            std::io::BufReader::new(std::io::repeat(b' ').take(MAX_UNPACKED_BYTES as u64 + 1));
        let mut bomb = Vec::new();
        assert!(DeflateEncoder::new(spaces, Compression::fast()).read_to_end(&mut bomb).is_ok());
        assert_eq!(unpack(&bomb), Err("it holds more than 16 MiB".into()));
    }
}
