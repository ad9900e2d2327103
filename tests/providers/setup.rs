//! `rune init` and `rune login`.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use nix::pty::openpty;
use nix::sys::signal::Signal;
use nix::sys::termios::{LocalFlags, tcgetattr};

use super::*;

const COPILOT_KEY: &str = "ghu_0123456789abcdefghij";

fn saved(b: &Bench) -> String {
    b.read(b.home.join(".rune/rune.toml"))
}

fn mode(b: &Bench) -> u32 {
    fs::metadata(b.home.join(".rune/rune.toml")).unwrap().permissions().mode() & 0o777
}

/// `rune init` with a terminal as its input, and that terminal's other end.
fn wizard(b: &Bench, typed: &str) -> (Running, File) {
    let terminal = openpty(None, None).unwrap();
    let mut command = b.command(&["init"]);
    let child = command
        .stdin(terminal.slave)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut keyboard = File::from(terminal.master);
    keyboard.write_all(typed.as_bytes()).unwrap();
    (Running { child }, keyboard)
}

/// GitHub's device flow, which answers the polls with `answers`.
fn github(b: &mut Bench, answers: impl IntoIterator<Item = Value>) -> Server {
    let code = json!({"device_code": "d1", "user_code": "AB-12", "verification_uri": "https://login.invalid", "interval": 0});
    let github = Server::scripted([code].into_iter().chain(answers).map(document));
    b.set_env("RUNE_COPILOT_LOGIN_URL", github.url(""));
    github
}

#[test]
fn flags_write_a_private_file_that_a_run_can_use() {
    let b = Bench::new();
    let model = Server::scripted([say("done")]);
    let flags = [
        "init",
        "--provider",
        "anthropic",
        "--base-url",
        &model.url("/v1"),
        "--model",
        "m",
        "--api-key",
        "-",
    ];
    let run = b.rune_with_stdin(&flags, format!("\u{feff}{KEY}\r\n")).exits(0);
    assert!(run.out.is_empty() && !run.err.contains(KEY));
    assert_eq!(mode(&b), 0o600);
    b.rune(&[]).exits(0);
    assert_eq!(model.last().headers["x-api-key"], KEY);
}

#[test]
fn an_existing_file_keeps_its_comments_and_its_other_settings() {
    let b = Bench::new();
    b.config("# ours\nmodel = 'a' # cheap\n\n[policy]\nallowed_commands = ['ls'] # enough\n");
    b.rune(&[
        "init",
        "--model",
        "b",
        "--api-key",
        KEY,
        "--allow-command",
        "cat",
        "--set",
        "max_steps=9",
    ])
    .exits(0);
    let expected = format!(
        "# ours\nmodel = \"b\" # cheap\napi_key = \"{KEY}\"\nmax_steps = 9\n\n[policy]\nallowed_commands = ['ls', \"cat\"] # enough\n"
    );
    assert_eq!((saved(&b), mode(&b)), (expected, 0o600));
}

#[test]
fn a_table_of_another_front_end_can_be_set() {
    let b = Bench::new();
    b.rune(&["init", "--set", "notes.port=8000"]).exits(0);
    assert_eq!(saved(&b), "[notes]\nport = 8000\n");
}

#[test]
fn another_file_can_be_named() {
    let mut b = Bench::new();
    b.set_env("RUNE_CONFIG", "by-variable.toml");
    b.rune(&["init", "--model", "a"]).exits(0);
    b.rune(&["init", "--model", "b", "-c", "new/by-flag.toml"]).exits(0);
    assert_eq!(
        [b.read("by-variable.toml"), b.read("new/by-flag.toml")],
        ["model = \"a\"\n", "model = \"b\"\n"]
    );
}

#[test]
fn a_mistake_changes_nothing() {
    let b = Bench::new();
    let before = "api_key = 'sk-ant-0123456789'\n";
    b.config(before);
    nix::unistd::mkfifo(&b.work.join("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    for (flags, complaint) in [
        (&[][..], "no terminal"),
        (&["--provider", "opnai"], "openai"),
        (&["--provider", "openai"], "another provider's key"),
        (&["--base-url", "localhost:80"], "http://"),
        (&["--thinking", "hard"], "high"),
        (&["--set", "max_step=1"], "max_steps"),
        (&["--model", "m", "-c", "pipe"], "not a regular file"),
        (&["--api-key", "-"], "no key"),
        (&["--api-key", "sk-é"], "copy it again"),
    ] {
        assert_has(
            &b.rune_with_stdin(&[&["init"], flags].concat(), "\n").exits(2).err,
            &[complaint],
        );
        assert_eq!(saved(&b), before);
    }
}

#[test]
fn a_new_providers_key_never_goes_to_the_old_ones_address() {
    let b = Bench::new();
    b.config(
        "base_url = 'https://gateway.invalid/v1'\napi_key = 'old-0123456789'\nmodel = 'old'\n",
    );
    b.rune(&["init", "--api-key", "sk-or-0123456789"]).exits(0);
    assert_eq!(saved(&b), "provider = \"openrouter\"\napi_key = \"sk-or-0123456789\"\n");
}

#[test]
fn the_wizard_asks_again_after_a_slip_and_offers_what_is_saved() {
    let b = Bench::new();
    let model = Server::scripted([document(json!({"data": [{"id": "one"}, {"id": "two"}]}))]);
    let url = model.url("/v1");
    let (running, _keyboard) = wizard(
        &b,
        &format!("0\n6\nlocalhost\n{url}\n{KEY}\n2\nhard\nlow\n/skills\ny\nls, git diff\n"),
    );
    assert!(!running.finish().exits(0).err.contains(KEY));
    let expected = format!(
        "base_url = \"{url}\"\napi_key = \"{KEY}\"\nmodel = \"two\"\nthinking = \"low\"\nskills_dir = \"/skills\"\n\n[embedding]\nenabled = true\n\n[policy]\nallowed_commands = [\"ls\", \"git diff\"]\n"
    );
    assert_eq!(saved(&b), expected);
    assert_has(&model.last().headers["authorization"], &[KEY]);

    let (running, _keyboard) = wizard(&b, &"\n".repeat(8));
    running.finish().exits(0);
    assert_eq!(saved(&b), expected);
}

#[test]
fn a_key_is_typed_unseen_and_an_interrupt_restores_the_terminal() {
    let b = Bench::new();
    let (running, keyboard) = wizard(&b, "5\n");
    let echoes = || tcgetattr(&keyboard).unwrap().local_flags.contains(LocalFlags::ECHO);
    wait_for("the terminal to stop echoing", || !echoes());
    running.signal(Signal::SIGINT);
    running.finish().exits(130);
    assert!(echoes() && !b.exists(b.home.join(".rune")));
}

#[test]
fn login_waits_for_the_user_and_saves_the_key() {
    let mut b = Bench::new();
    b.config("# ours\nmax_steps = 9\nbase_url = 'https://gateway.invalid/v1'\n");
    let github = github(
        &mut b,
        [json!({"error": "authorization_pending"}), json!({"access_token": COPILOT_KEY})],
    );
    let run = b.rune(&["login"]).exits(0);
    assert_has(&run.err, &["https://login.invalid and enter the code AB-12"]);
    assert!(run.out.is_empty() && !run.err.contains(COPILOT_KEY));
    let expected = format!(
        "# ours\nmax_steps = 9\nprovider = \"github-copilot\"\napi_key = \"{COPILOT_KEY}\"\n"
    );
    assert_eq!((saved(&b), mode(&b)), (expected, 0o600));
    assert_eq!(github.last().path, "/login/oauth/access_token");
    assert_has(&github.last().body, &["device_code=d1"]);
}

#[test]
fn a_login_that_is_printed_or_denied_saves_nothing() {
    let mut b = Bench::new();
    let _github = github(&mut b, [json!({"access_token": COPILOT_KEY})]);
    assert_eq!(b.rune(&["login", "--print"]).exits(0).out.trim(), COPILOT_KEY);
    let _github = github(&mut b, [json!({"error": "access_denied"})]);
    assert_has(&b.rune(&["login"]).exits(1).err, &["access_denied"]);
    assert!(!b.exists(b.home.join(".rune")));
}
