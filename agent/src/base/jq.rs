//! jq expressions over a structured answer, through jaq.
//!
//! An expression can recurse or allocate without end, and either aborts a process. So it is worked
//! out in a process of its own.

use std::io::{self, Read, Write};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::{Compiler, Ctx, Filter, Vars, data::JustLut};
use jaq_json::Val;
use nix::sys::resource::{Resource, setrlimit};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::io::AsyncWriteExt;

use crate::base::text::shorten;

/// The parser recurses, so this also bounds its stack.
const MAX_BYTES: usize = 4096;
const MAX_DEPTH: usize = 50;
const MAX_RESULTS: usize = 100_000;
const MAX_CPU_SECS: u64 = 10;
const MAX_MEMORY_BYTES: u64 = 1 << 30;
/// The name under which the executable is started to work out an expression.
const HELPER: &str = "rune-jq";

static HAS_HELPER: AtomicBool = AtomicBool::new(false);

/// An expression that is known to compile.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Jq(String);

impl TryFrom<String> for Jq {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        compile(&text).map_err(|problem| format!("not a valid jq expression: {problem}"))?;
        Ok(Self(text))
    }
}

impl Jq {
    /// For the start of `main`. In a process that Rune started for an expression, this works it out
    /// over the two streams and gives `true`: `main` must then return. A program that doesn't call
    /// this has its expressions worked out on a thread, with no limits.
    pub fn serve_if_started_for_it(input: impl Read, output: impl Write) -> bool {
        if std::env::args_os().next().is_none_or(|name| name != HELPER) {
            HAS_HELPER.store(true, Relaxed);
            return false;
        }
        // The parent takes a missing reply for a failure.
        let _ = serve(input, output);
        true
    }

    /// The field that it starts with, if that is written plainly: `a` in `.a.b == 1`.
    pub(crate) fn leading_field(&self) -> Option<&str> {
        let path = self.0.trim_start_matches(|c: char| c.is_whitespace() || "([".contains(c));
        let mut words = path.strip_prefix('.')?.split(|c: char| !c.is_alphanumeric() && c != '_');
        words.next().filter(|name| !name.is_empty())
    }

    /// Every result of the expression.
    pub async fn results(&self, input: &Value) -> Result<Vec<Value>, String> {
        let results = if HAS_HELPER.load(Relaxed) {
            ask_helper(&self.0, input).await
        } else {
            let (text, input) = (self.0.clone(), input.clone());
            tokio::task::spawn_blocking(move || evaluate(&text, &input))
                .await
                .map_err(io::Error::other)
        };
        results.unwrap_or_else(|error| Err(error.to_string())).map_err(|problem| {
            format!("`{}` can't be worked out: {}", self.0, shorten(&problem, 500))
        })
    }

    /// Why `input` fails this gate, if it does: a result other than `false` and `null`, or an
    /// error.
    pub async fn objection(&self, input: &Value) -> Option<String> {
        let results = match self.results(input).await {
            Ok(results) => results,
            Err(problem) => return Some(format!("fail_if: {problem}")),
        };
        let result =
            results.iter().find(|result| !matches!(result, Value::Null | Value::Bool(false)))?;
        Some(format!("fail_if: `{}` gave {}", self.0, shorten(&result.to_string(), 500)))
    }
}

type Results = Result<Vec<Value>, String>;

async fn ask_helper(text: &str, input: &Value) -> io::Result<Results> {
    let mut command = tokio::process::Command::new("/proc/self/exe");
    command.arg0(HELPER).env_clear().envs(std::env::var_os("TZ").map(|zone| ("TZ", zone)));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut helper = command.kill_on_drop(true).spawn()?;
    if let Some(mut stdin) = helper.stdin.take() {
        stdin.write_all(format!("{}\n{input}", Value::from(text)).as_bytes()).await?;
    }
    let done = helper.wait_with_output().await?;
    if !done.status.success() {
        let limits = format!("{MAX_CPU_SECS} s or {} MiB", MAX_MEMORY_BYTES >> 20);
        return Ok(Err(format!("it recurses without end, or needs more than {limits}")));
    }
    Ok(serde_json::from_slice(&done.stdout)?)
}

fn serve(input: impl Read, mut output: impl Write) -> io::Result<()> {
    let limits = [
        (Resource::RLIMIT_CPU, MAX_CPU_SECS),
        (Resource::RLIMIT_AS, MAX_MEMORY_BYTES),
        (Resource::RLIMIT_CORE, 0),
    ];
    for (resource, most) in limits {
        // This fails only where the limit is lower already.
        let _ = setrlimit(resource, most, most);
    }
    let request = io::read_to_string(input)?;
    let (text, input) = request.split_once('\n').unwrap_or_default();
    let results = evaluate(&serde_json::from_str::<String>(text)?, &serde_json::from_str(input)?);
    output.write_all(&serde_json::to_vec(&results)?)?;
    output.flush()
}

fn evaluate(text: &str, input: &Value) -> Results {
    let filter = compile(text)?;
    let input = Val::deserialize(input).map_err(|error| error.to_string())?;
    let context = Ctx::<JustLut<Val>>::new(&filter.lut, Vars::new([]));
    let mut results = Vec::new();
    for result in filter.id.run((context, input)) {
        let value = result
            .map_err(|end| end.get_err().map_or("it halts".into(), |error| error.to_string()))?;
        results.push(
            serde_json::from_str(&value.to_string()).map_err(|_| format!("{value} is not JSON"))?,
        );
        if results.len() > MAX_RESULTS {
            return Err(format!("it gives more than {MAX_RESULTS} results"));
        }
    }
    Ok(results)
}

fn compile(code: &str) -> Result<Filter<JustLut<Val>>, String> {
    if code.len() > MAX_BYTES || depth(code) > MAX_DEPTH {
        return Err(format!(
            "it may have {MAX_BYTES} bytes and {MAX_DEPTH} levels of brackets at most"
        ));
    }
    let definitions = jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs());
    // Rune's environment holds the key.
    let functions = jaq_core::funs()
        .chain(jaq_std::funs())
        .chain(jaq_json::funs())
        .filter(|(name, ..)| *name != "env");
    let arena = Arena::default();
    let modules =
        Loader::new(definitions).load(&arena, File { code, path: () }).map_err(|errors| {
            errors
                .first()
                .and_then(|(_, error)| describe(error))
                .unwrap_or_else(|| "it imports a module".into())
        })?;
    Compiler::default().with_funs(functions).compile(modules).map_err(|errors| {
        let unknown =
            errors.iter().flat_map(|(_, names)| names).map(|(name, _)| format!("`{name}`"));
        format!("{} is not defined", unknown.collect::<Vec<_>>().join(", "))
    })
}

fn depth(code: &str) -> usize {
    let levels = code.chars().scan(0usize, |level, c| {
        *level = (*level + usize::from("([{".contains(c)))
            .saturating_sub(usize::from(")]}".contains(c)));
        Some(*level)
    });
    levels.max().unwrap_or(0)
}

fn describe(error: &load::Error<&str>) -> Option<String> {
    let (expected, found) = match error {
        load::Error::Lex(errors) => {
            errors.first().map(|(expected, found)| (expected.as_str(), *found))?
        }
        load::Error::Parse(errors) => {
            errors.first().map(|(expected, found)| (expected.as_str(), *found))?
        }
        load::Error::Io(_) => return None,
    };
    let place =
        if found.is_empty() { "the end".into() } else { format!("`{}`", shorten(found, 40)) };
    Some(format!("expected {expected} at {place}"))
}
