//! The guides whose work is done at a shell.

use super::*;
use crate::publish::gitea::Gitea;
use crate::publish::{Kind, Site};

#[test]
fn fix_a_failing_build() {
    let mut page = Page::open("docs/guides/fix-a-failing-build.md");
    let mut site = Site::new(Kind::Gitlab);
    page.prepare(&mut site.b);
    page.fill("https://gitlab.example.com/api/v4", &site.api_url);
    page.fill("gitlab.example.com", "gitlab.example");
    page.fill("team/cart", &site.repo);
    page.fill("YOUR_TOKEN", &site.token);
    site.b.git(&["switch", "-q", "main"]);
    commit_cart(&site.b);
    site.b.git(&["push", "-q", "origin", "main"]);

    let _model = site.b.model([read_cart(), fix_cart(), say("Take the discount as a percentage")]);
    for code in [1, 0, 0, 0] {
        let run = page.run(&site.b).exits(code);
        page.shows(&run.out);
    }
    assert_eq!(site.b.git(&["status", "--porcelain"]), "");
    let proposed = site.b.git(&["show", &format!("{}:cart.py", site.fetch("rune/fix-tests"))]);
    assert_has(&proposed, &[CART_FIX]);
    assert!(site.pages.pulls()[0].is_draft);
}

#[test]
fn explain_a_log() {
    let mut page = Page::open("docs/guides/explain-a-log.md");
    let mut site = Site::new(Kind::Gitlab);
    let b = &mut site.b;
    page.prepare(b);
    commit_cart(b);
    let answer =
        "cart.py, line 2, subtracts percent_off as an amount, but the test expects a percentage.";
    let model = b.model([read_cart(), say(answer)]);
    let run = page.run(b).exits(0);
    page.shows(&run.out);
    assert_has(&model.last().body, &["190 != 180"]);

    let model = b.model([say(answer)]);
    page.run(b).exits(1);
    assert_has(&model.last().body, &["190 != 180"]);
    assert_has(&b.read("why/response.txt"), &[answer]);

    let variables = json!({
        "GITLAB_CI": "true", "CI_API_V4_URL": site.api_url, "CI_PROJECT_PATH": site.repo,
        "CI_MERGE_REQUEST_IID": "1", "RUNE_FORGE_TOKEN": site.token,
    });
    ci::set_variables(b, &variables);
    page.run(b).exits(0);
    assert_has(&site.pages.comments()[0], &["the test expects a percentage"]);

    b.write("cause.json", page.take("json"));
    let cause = r#"{"cause":"code","reason":"total() treats a percentage as an amount."}"#;
    let _model = b.model([say(r#"{"cause":"the moon","reason":""}"#), say(cause)]);
    let run = page.run(b).exits(0);
    page.shows(&run.out);
}

#[test]
fn label_a_spreadsheet() {
    let mut page = Page::open("docs/guides/label-a-spreadsheet.md");
    let mut b = Bench::new();
    page.prepare(&mut b);
    b.write("tickets.csv", page.take("csv"));
    b.write("label.json", page.take("json"));
    let model = b.model_with(|request| {
        let prompt = request.said_by("user").concat();
        let labels = [("crashes", "bug"), ("How do I", "question"), ("Please add", "request")];
        let (_, label) = labels.iter().find(|(words, _)| prompt.contains(words)).unwrap();
        say(&json!({"label": label}).to_string())
    });
    b.set_env("RUNE_MODEL", "claude-sonnet-4-6");

    let run = page.run(&b).exits(0);
    page.shows(&run.out);
    assert!(model.requests().is_empty());
    page.run(&b).exits(0);
    assert_eq!(model.requests().len(), 2);
    let run = page.run(&b).exits(0);
    page.shows(&run.out);
    assert_eq!(model.requests().len(), 3);
}

#[test]
fn change_many_repositories() {
    let mut page = Page::open("docs/guides/change-many-repositories.md");
    let gitea = Gitea::shared();
    let mut b = Bench::new();
    page.prepare(&mut b);
    page.fill("https://git.example.com", &gitea.url);
    page.fill("READ_TOKEN", &gitea.token);
    page.fill("WRITE_TOKEN", &gitea.token);
    gitea.api("POST", "/orgs", json!({"username": "team"}));
    for name in ["shop", "billing"] {
        let repo = json!({"name": name, "private": true, "auto_init": true});
        gitea.api("POST", "/orgs/team/repos", repo);
    }
    // The repositories are all but empty. This gives shop a test, and billing has no Makefile.
    let test = "import unittest\nclass T(unittest.TestCase):\n def test(self): pass\n";
    let _model = b.model_with(move |request| {
        if !request.said_by("tool").is_empty() {
            return say("Use logger.warning");
        }
        sh(&format!("echo '{test}' > test_log.py; echo __pycache__ > .gitignore"))
    });

    b.write("repos.csv", page.take("csv"));
    for code in [1, 0] {
        let run = page.run(&b).exits(code);
        page.shows(&run.out);
    }
    assert_has(&b.read("out/shop/changes.patch"), &["test_log.py"]);
    let pulls = |name| gitea.api("GET", &format!("/repos/team/{name}/pulls"), Value::Null);
    assert_eq!(pulls("shop")[0]["head"]["ref"], "rune/logging");
    assert_eq!(pulls("billing"), json!([]));
}
