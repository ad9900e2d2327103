//! A put that publishes.

use super::concourse::Concourse;
use super::*;
use crate::publish::{Kind, Site, finding, with};

fn forge_of(site: &Site) -> Value {
    json!({"forge": {"kind": site.forge(), "api_url": site.api_url, "repo": site.repo, "token": site.token}})
}

#[test]
fn a_put_opens_a_pull_request_with_no_model_and_its_get_gives_the_address() {
    let mut site = Site::new(Kind::Gitea);
    let model = site
        .b
        .model([call("write_file", json!({"path": "fix.txt", "content": "a"})), say("Mend it")]);
    site.b.rune(&["-M", "--worktree", "--output-dir", "result"]).exits(0);
    site.b.set_env("BUILD_NAME", "7");
    let source = with(
        source(&model, json!({"prompt": "Never asked", "carry_answer": false})),
        forge_of(&site),
    );
    let publish = json!({"kind": "pr", "from": "result", "base": "feature", "title": "Build $BUILD_NAME", "draft": "true", "label": ["bot"]});
    let run = put(&site.b, &source, json!({"publish": publish})).exits(0);
    get(&site.b, &source, &run.json()["version"], Value::Null).exits(0);

    let output: Value = serde_json::from_str(&site.b.read("got/output.json")).unwrap();
    assert!(
        output["url"].as_str().unwrap().ends_with("/pulls/2")
            && output["commit"] == site.fetch("rune/for-feature")
    );
    let pull = &site.pages.pulls()[0];
    assert!(pull.title == "Build 7" && pull.is_draft && pull.labels == ["bot"]);
    assert!(model.requests().len() == 2 && !(run.out + &run.err).contains(&site.token));
}

#[test]
fn a_mistake_is_told_in_the_pipelines_own_keys() {
    let site = Site::new(Kind::Gitlab);
    site.b.write("result/result.json", r#"{"exit_code": 0, "answer": "Hello"}"#);
    let comment =
        |more: Value| json!({"publish": with(json!({"kind": "comment", "from": "result"}), more)});
    let forge = forge_of(&site);
    fails(put(&site.b, &forge, comment(json!({}))), 2, &["set `publish.pr`"]);
    fails(
        put(&site.b, &forge, comment(json!({"from": "missing"}))),
        2,
        &["`publish.from`", "inputs"],
    );
    fails(put(&site.b, &forge, comment(json!({"drafts": true}))), 2, &["drafts"]);
    fails(
        put(&site.b, &json!({"forge": {"kind": "github"}}), comment(json!({"pr": 1}))),
        2,
        &["`source.forge.token`"],
    );
    fails(
        put(&site.b, &forge, with(comment(json!({})), json!({"prompt": "go"}))),
        2,
        &["not both"],
    );
    fails(
        put(&site.b, &Value::Null, with(comment(json!({})), forge.clone())),
        2,
        &["belongs in `source`"],
    );
    put(&site.b, &forge, comment(json!({"pr": "1", "key": "20"}))).exits(0);
    assert_eq!(site.pages.comments(), ["<!-- rune:1 comment key=20 -->\n\nHello"]);
}

#[test]
fn the_example_goes_from_a_pull_request_to_its_review() {
    let site = Site::new(Kind::Github);
    for (name, value) in [
        ("pr", "1".into()),
        ("base_sha", site.b.git(&["rev-parse", "main"])),
        ("head_sha", site.head()),
    ] {
        site.b.write(format!(".git/resource/{name}"), value);
    }
    let model = Server::scripted([say(
        &json!({"summary": "No.", "findings": [finding(15, "Bad")]}).to_string(),
    )]);
    let yaml = include_str!("../../pipelines/concourse/pull-request.yml");
    let vars = [("repo", &*site.repo), ("forge-api", &site.api_url), ("forge-token", &site.token)];
    Concourse::set_pipeline(&site.b, &model, yaml, &vars).build("review").exits(4);
    assert_has(&site.pages.threads()[0].body, &["Bad"]);
    assert_eq!(site.pages.statuses(&site.head()), [("rune/review".into(), "failure".into())]);
}
