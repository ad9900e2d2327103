//! Each message that the troubleshooting page quotes is one that Rune gives, with that exit status.

use super::page::{is_excerpt, shell};
use super::*;
use crate::publish::{Kind, Site};

/// It takes seconds to bring these about, so they are looked up in the source.
const SLOW: [(&str, &str); 2] =
    [("nothing came on stdin within 3 s", "ci/src"), ("the run is out of time", "agent/src")];

/// The first cell of each row that quotes a message, under the heading of this exit status.
fn quoted(code: i32) -> Vec<String> {
    let page = fs::read_to_string(in_project("docs/troubleshooting.md")).unwrap();
    let heading = format!("Exit {code}");
    let is_its_own = |section: &&str| section.split([':', ',']).next() == Some(&heading);
    let section = page.split("\n## ").find(is_its_own).unwrap();
    let rows = section.lines().filter_map(|line| line.strip_prefix("| `"));
    rows.map(|row| row.split_once("` | ").unwrap().0.into()).collect()
}

#[track_caller]
fn assert_all_given(code: i32, runs: Vec<Run>) {
    let outputs: Vec<String> = runs.into_iter().map(|run| run.exits(code).out).collect();
    let messages = quoted(code);
    assert!(!messages.is_empty());
    for message in messages {
        if let Some((_, folder)) = SLOW.iter().find(|(slow, _)| *slow == message) {
            let mut grep = std::process::Command::new("grep");
            grep.args(["-rqF", &message]).arg(in_project(folder));
            assert!(grep.status().unwrap().success(), "{folder} has no {message:?}");
            continue;
        }
        let mut lines = outputs.iter().flat_map(|output| output.lines());
        assert!(lines.any(|line| is_excerpt(&message, line)), "no {message:?} in {outputs:#?}");
    }
}

fn prepare(b: &mut Bench) {
    // The page has no blocks, and this fails once it gets one.
    Page::open("docs/troubleshooting.md").prepare(b);
}

fn bench() -> Bench {
    let mut b = Bench::new();
    prepare(&mut b);
    b
}

/// Runs a line against a model that gives these replies.
fn with(b: &mut Bench, script: impl IntoIterator<Item = Reply>, line: &str) -> Run {
    let _model = b.model(script);
    shell(b, line)
}

fn write(path: &str) -> [Reply; 2] {
    [call("write_file", json!({"path": path, "content": "new\n"})), say("Done.")]
}

fn read_secret(b: &Bench) -> [Reply; 2] {
    [call("read_file", json!({"path": b.secret})), say("Done.")]
}

#[test]
fn exit_0() {
    let mut b = bench();
    b.commit(&[("rune.toml", "[policy]\nallowed_commands = ['make']\n")]);
    let denied = read_secret(&b);
    let runs = vec![
        with(&mut b, denied, "rune -p go"),
        with(&mut b, write("a"), "rune -p go -M --worktree"),
        with(&mut b, [say("Done.")], "PATH=${PATH%%:*} rune -p go --toolchain go"),
    ];
    assert_all_given(0, runs);
}

#[test]
fn exit_1() {
    let mut b = bench();
    let replies = [
        fail(401, json!({"message": "no"})),
        fail(404, json!({"message": "no"})),
        fail(429, json!({"message": "no"})),
        page("text/html", "<html>Sign in</html>"),
        Reply { finish: Some("length"), ..say("It is") },
        call("give_up", json!({"reason": "I can't write."})),
        say("No JSON."),
    ];
    let line = r#"rune -p go --max-retries 0 --output-schema '{"type": "object"}'"#;
    let mut runs = Vec::from(replies.map(|reply| with(&mut b, [reply], line)));

    // Bound and not listening, so that it refuses and nobody else can take it.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = closed.local_addr().unwrap();
    runs.push(shell(&b, &format!("rune -p go --max-retries 0 --base-url http://{address}/v1")));

    b.write("items.csv", "id,title\n1,a\n");
    let no_model = fail(404, json!({"message": "no"}));
    runs.push(with(&mut b, [no_model], "rune batch items.csv -p go --output results.jsonl"));

    with(&mut b, [say("Done.")], "rune -p go --output-dir out").exits(0);
    let forge = Server::scripted([fail(403, json!({}))]);
    b.set_env("RUNE_FORGE_TOKEN", "forge-token-0123456789");
    let place = format!("--forge gitlab --api-url {} --repo a/b --pr 1", forge.url(""));
    runs.push(shell(&b, &format!("rune publish comment out {place}")));
    assert_all_given(1, runs);
}

#[test]
fn exit_2() {
    let mut b = bench();
    let mut runs = vec![shell(&b, "rune -p go")];
    b.commit(&[("items.csv", "id,title\n1,a\n"), ("results.jsonl", "{}\n")]);
    b.git(&["branch", "old"]);
    b.commit(&[]);
    b.commit(&[("typo.toml", "max_step = 1\n")]);
    b.write("latin.csv", b"id,title\n1,caf\xe9\n");
    b.git(&[
        "clone",
        "-q",
        "--depth=1",
        "--no-single-branch",
        &format!("file://{}", text(&b.work)),
        "cut",
    ]);
    with(&mut b, [say("Done.")], "rune -p go --output-dir out").exits(0);
    let model = b.model([say("Done.")]);
    let publish =
        format!("rune publish comment out --forge gitea --api-url {} --repo a/b", model.url(""));
    let put = json!({
        "source": {"model": "scripted", "base_url": model.url("/v1")},
        "params": {"prompt": "go", "workspace": "repo"},
    });
    let lines = [
        "rune 'fix it'",
        "rune",
        "rune -p go --config typo.toml",
        "rune -p go --max-cost-usd 1",
        "rune -p go --fail-if .bad",
        "rune -p go -M --branch old",
        "rune review --base absent",
        "rune review -C cut --base old",
        "rune batch items.csv -p go --output results.jsonl",
        "rune batch items.csv -p '{{titel}}' --dry-run",
        "rune batch latin.csv -p go --dry-run",
        "rune publish comment out",
        &publish,
        &format!("RUNE_FORGE_TOKEN=forge-token-0123456789 {publish}"),
        &format!("echo '{put}' | rune out ."),
        "RUNE_API_KEY= AWS_REGION=us-east-1 RUNE_AWS_ROLE_ARN=arn:aws:iam::1:role/r rune -p go --provider bedrock",
    ];
    runs.extend(lines.map(|line| shell(&b, line)));
    assert_all_given(2, runs);
    assert!(model.requests().iter().all(|request| request.method == "GET"));
}

#[test]
fn exit_3() {
    let mut b = bench();
    let _model = b.model([call("list_dir", json!({"path": "."}))]);
    let limits = [
        "--max-steps 1",
        "--token-budget 100",
        "--max-cost-usd 0.00001 --model claude-haiku-4-5",
        "",
    ];
    assert_all_given(3, limits.map(|limit| shell(&b, &format!("rune -p go {limit}"))).into());
}

#[test]
fn exit_4() {
    let mut site = Site::new(Kind::Gitlab);
    let b = &mut site.b;
    prepare(b);
    b.set_env("RUNE_FORGE_TOKEN", &site.token);
    let place = format!("--forge gitlab --api-url {} --repo {}", site.api_url, site.repo);
    let publish = format!("rune publish pr ../out --base feature {place}");
    let change = "rune -p go -M --worktree --output-dir ../out --verify-rounds 0";
    let denied = read_secret(b);
    let mut runs = vec![
        with(b, write("a"), &format!("{change} --verify absent")),
        with(b, write("a"), &format!("{change} --verify false")),
        shell(b, &publish),
        with(b, write("CODEOWNERS"), &format!("{change}; {publish}")),
        with(b, [say("{}")], "rune -p go --output-schema '{}' --fail-if true"),
        with(b, denied, "rune -p go --fail-on-denial"),
    ];
    let review = commit_injection(b);
    runs.push(with(b, [review], "rune review --base main --fail-on high"));
    assert_all_given(4, runs);
}

#[test]
fn exit_5() {
    let runs = std::sync::Mutex::new(Vec::new());
    on([Host::NoLandlock, Host::Container], |b| {
        prepare(b);
        b.write("secret", "");
        let run = with(b, [say("Done.")], "rune -p go -M --allow-command cat --deny-path secret");
        runs.lock().unwrap().push(run);
    });
    assert_all_given(5, runs.into_inner().unwrap());
}
