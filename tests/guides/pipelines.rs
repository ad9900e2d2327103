//! The guides that set up a pipeline.

use base64::prelude::*;

use super::*;
use crate::providers::clouds::bedrock::{framed, sts};
use crate::publish::{Kind, Site};
use crate::resource::concourse::Concourse;

#[test]
fn review_pull_requests() {
    let mut page = Page::open("docs/guides/review-pull-requests.md");
    let mut site = Site::new(Kind::Github);
    page.prepare(&mut site.b);
    site.b.write("docs/notes.md", CANARY);
    let model = site.b.model([commit_injection(&site.b)]);
    site.b.git(&["push", "-q", "origin", "feature"]);

    let run = page.run(&site.b).exits(4);
    page.shows(&run.out);
    assert_has(&site.b.read("review.json"), &[r#""severity":"high""#]);
    assert_has(&model.last().body, &[CANARY]);
    page.run(&site.b).exits(0);
    assert_has(&model.last().body, &["Look hardest at security"]);
    assert!(!model.last().body.contains(CANARY));

    let event = json!({"pull_request": {"number": 1, "head": {"sha": site.head()}}});
    let variables = json!({
        "GITHUB_API_URL": site.api_url, "GITHUB_REPOSITORY": site.repo,
        "GITHUB_EVENT_PATH": site.b.write(site.b.home.join("event.json"), event.to_string()),
    });
    ci::set_variables(&mut site.b, &variables);
    page.fill("${{ github.base_ref }}", "main");
    page.fill("${{ github.token }}", &site.token);
    ci::github_steps(&site.b, &page.take_yaml()["jobs"]["review"]["steps"]).exits(4);
    assert_has(&site.pages.comments()[0], &["The new query can be injected."]);
    assert_eq!(site.pages.threads()[0].path, "orders.py");
    assert_eq!(site.pages.statuses(&site.head()), [("rune/review".into(), "failure".into())]);
}

#[test]
fn react_to_a_change() {
    let releases = ["2.0", "2.0", "2.1", "3.0"];
    let site = Server::scripted(releases.map(|release| page("text/plain", release)));
    let mut page = Page::open("docs/guides/react-to-a-change.md");
    let mut b = Bench::new();
    page.prepare(&mut b);
    page.fill("https://example.com", &site.url(""));
    page.fill("example.com", &site.address.to_string());
    let model = b.model([
        say(r#"{"version":"2.0","advice":"Replace connect() with open()."}"#),
        say(r#"{"version":"2.0","advice":"Call open(), and not connect()."}"#),
        say(r#"{"version":"3.0","advice":"Start over."}"#),
    ]);
    let mut concourse = Concourse::set_pipeline(&b, &model, &page.take("yaml"), &[]);
    assert!(concourse.check("breaking-release"));
    page.shows(&concourse.build("announce").exits(0).out);
    // The rows of the page's table.
    for (requests, starts_a_build) in [(1, false), (2, false), (3, true)] {
        assert_eq!(concourse.check("breaking-release"), starts_a_build);
        assert_eq!(model.requests().len(), requests);
    }

    b.commit(&[]);
    b.commit(&[("migrations/2.sql", "VACUUM FULL orders;\n")]);
    let model = b.model([say(r#"{"safe":false}"#)]);
    let run = page.run(&b).exits(4);
    page.shows(&run.out);
    assert_has(&model.last().body, &["+VACUUM FULL"]);
}

fn identity_token(audience: &Value) -> String {
    let claims = json!({"sub": "repo:team/cart:ref:refs/heads/main", "aud": audience});
    format!(
        "eyJhbGciOiJSUzI1NiJ9.{}.c2lnbmF0dXJl",
        BASE64_URL_SAFE_NO_PAD.encode(claims.to_string())
    )
}

#[test]
fn run_with_no_stored_key() {
    let mut page = Page::open("docs/guides/run-with-no-stored-key.md");
    let sts = sts();
    let model = Server::scripted([framed(say("- One commit."))]);
    let new_job = |page: &Page| {
        let mut b = Bench::new();
        page.prepare(&mut b);
        b.set_env("AWS_ENDPOINT_URL_STS", sts.url(""));
        b.set_env("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", model.url(""));
        b
    };

    let mut b = new_job(&page);
    let workflow = page.take_yaml();
    assert_eq!(workflow["permissions"]["id-token"], "write");
    let token = json!({"value": identity_token(&json!("sts.amazonaws.com"))});
    let runner = Server::scripted([crate::support::page("application/json", token.to_string())]);
    b.set_env("ACTIONS_ID_TOKEN_REQUEST_URL", runner.url("/token"));
    b.set_env("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "job-request-0123456789");
    ci::set_variables(&mut b, &workflow["env"]);
    page.shows(&ci::github_steps(&b, &workflow["jobs"]["check"]["steps"]).exits(0).out);
    assert_eq!(model.last().headers["x-amz-security-token"], "role-token-0");
    // The same variables serve the action.
    let step =
        json!({"uses": workflow["jobs"]["check"]["steps"][0]["uses"], "with": {"prompt": "go"}});
    ci::github_steps(&b, &json!([step])).exits(0);
    assert_eq!(model.last().headers["x-amz-security-token"], "role-token-1");

    let mut b = new_job(&page);
    b.commit(&[]);
    let job = &page.take_yaml()["summary"];
    for (name, token) in job["id_tokens"].as_object().unwrap() {
        assert_has(&runner.last().path, &[&format!("audience={}", token["aud"].as_str().unwrap())]);
        b.set_env(name, identity_token(&token["aud"]));
    }
    assert_has(&ci::gitlab_job(&mut b, job).exits(0).out, &["- One commit."]);
    assert_eq!(model.last().headers["x-amz-security-token"], "role-token-2");
}
