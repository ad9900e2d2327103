//! The inputs `publish` and `trigger`, and the example workflows that publish.

use super::examples::inputs_in;
use super::*;
use crate::publish::{Kind, Site, finding, with};

/// What a runner tells a job about this event.
fn variables(site: &Site, event: &Value) -> Vec<(&'static str, String)> {
    let event = site.b.write(site.b.home.join("event.json"), event.to_string());
    vec![
        ("PATH", format!("{}:{}", text(Bench::binary().parent().unwrap()), site.b.env["PATH"])),
        ("GITHUB_ACTIONS", "true".into()),
        ("GITHUB_ACTION_PATH", text(&in_project("")).into()),
        ("GITHUB_API_URL", site.api_url.clone()),
        ("GITHUB_REPOSITORY", site.repo.clone()),
        ("GITHUB_REF", "refs/heads/feature".into()),
        ("GITHUB_EVENT_PATH", text(&event).into()),
    ]
}

fn step(site: &Site, event: &Value, inputs: Value) -> Job {
    let variables = variables(site, event);
    let variables: Vec<_> = variables.iter().map(|(name, value)| (*name, value.as_str())).collect();
    Job::run_with(&site.b, inputs, &variables)
}

/// Runs an example's second job, in a folder that has only the first job's artifact.
fn second_job(site: &Site, event: &Value, file: &str, job: &str, first: &Job) -> Run {
    let workflow = project_yaml(&format!("pipelines/github/{file}"));
    let [_, download, publish] = &workflow["jobs"][job]["steps"].as_array().unwrap()[..] else {
        panic!("not three steps")
    };
    assert!(workflow.to_string().contains(r#""path":"${{ steps.rune.outputs.output-dir }}""#));
    std::fs::rename(
        &first.outputs["output-dir"],
        site.b.tmp.join(download["with"]["path"].as_str().unwrap()),
    )
    .unwrap();
    assert_eq!(publish["env"], json!({"RUNE_FORGE_TOKEN": "${{ github.token }}"}));
    let mut command = site.b.program("/bin/sh");
    command.env_clear().envs(variables(site, event)).env("RUNE_FORGE_TOKEN", &site.token);
    command.current_dir(&site.b.tmp).args(["-c", publish["run"].as_str().unwrap()]);
    Running::start(command).finish()
}

fn opened(site: &Site) -> Value {
    json!({"action": "opened", "pull_request": {"number": 1, "head": {"sha": site.head()}}})
}

fn comment(author: &str, body: &str) -> Value {
    json!({"action": "created", "issue": {"number": 1, "pull_request": {}}, "comment": {"body": body, "user": {"login": author}}})
}

#[test]
fn only_a_writers_new_comment_with_the_phrase_is_answered() {
    for kind in [Kind::Gitea, Kind::Github] {
        let mut site = Site::new(kind);
        let model = site.b.model([say("Because.")]);
        let inputs = with(
            inputs_in("comment.yml", "answer"),
            json!({"github-token": site.token, "publish-key": 7}),
        );
        let edited = with(comment("rune", "/rune why?"), json!({"action": "edited"}));
        let others = [
            ("stranger", "/rune why?"),
            ("nobody", "/rune why?"),
            ("rune", "/runes"),
            ("rune", "> /rune why?"),
        ];
        for event in others.map(|(author, body)| comment(author, body)).into_iter().chain([edited])
        {
            let job = step(&site, &event, inputs.clone()).exits(0);
            assert!(
                job.outputs["skipped"] == "true"
                    && job.commands().iter().all(|line| line.starts_with("::add-mask::"))
            );
        }
        assert!(model.requests().is_empty() && site.pages.comments().is_empty());

        let job = step(&site, &comment("rune", "/rune\r\nwhy line 15?"), inputs).exits(0);
        assert_has(&model.last().said_by("user")[0], &["rely on.\n\nwhy line 15?"]);
        assert_eq!(site.pages.comments(), ["<!-- rune:1 comment key=7 -->\n\nBecause."]);
        assert!(
            job.outputs["skipped"] == "false"
                && job.outputs["published-url"].contains("#issuecomment-")
        );
    }
}

#[test]
fn the_step_publishes_a_failing_review_and_a_pull_request_and_hides_the_token() {
    let mut site = Site::new(Kind::Gitea);
    let _model = site
        .b
        .model([say(&json!({"summary": "No.", "findings": [finding(15, "Bad")]}).to_string())]);
    let review = json!({"review-base": "main", "fail-on": "high", "publish": "review", "trigger": "/rune", "github-token": site.token});
    step(&site, &opened(&site), review).exits(4);
    assert_eq!(site.pages.statuses(&site.head()), [("rune/review".into(), "failure".into())]);

    let model = site.b.model([sh("env; cat /proc/*/environ; echo a > fix.txt"), say("Mend it")]);
    let fix = json!({"prompt": "go", "mount-rw": ".", "worktree": true, "allow-command": "*", "publish": "pr", "github-token": site.token});
    let job = step(&site, &json!({}), fix.clone()).exits(0);
    assert!(
        job.outputs["published-url"].ends_with("/pulls/2")
            && site.pages.pulls()[0].base == "feature"
    );
    assert!(model.results()[0].contains("PATH=") && !model.results()[0].contains("GITHUB_TOKEN"));

    let _model = site.b.model([sh("echo a > CODEOWNERS"), say("Take over")]);
    let job = step(&site, &json!({}), fix).exits(4);
    assert!(job.outputs["exit-code"] == "4" && job.result()["exit_code"] == 0);
}

#[test]
fn what_would_fail_to_publish_is_refused_before_the_model() {
    let mut site = Site::new(Kind::Gitea);
    let model = site.b.model([say("unused")]);
    let cases = [
        (json!({"publish": "comments"}), "expected review, comment or pr"),
        (json!({"publish": "review"}), "`review-base`"),
        (json!({"publish": "pr"}), "`mount-rw`"),
        (json!({"publish": "comment"}), "`github-token`"),
        (json!({"publish": "comment", "github-token": site.token}), "no pull request"),
    ];
    for (inputs, words) in cases {
        assert_has(
            &step(&site, &json!({}), with(inputs, json!({"prompt": "go"}))).exits(2).run.out,
            &[words],
        );
    }
    assert!(model.requests().is_empty());
}

#[test]
fn a_forks_review_is_published_by_a_second_job() {
    let mut site = Site::new(Kind::Github);
    let _model = site
        .b
        .model([say(&json!({"summary": "No.", "findings": [finding(15, "Bad")]}).to_string())]);
    let first = step(&site, &opened(&site), inputs_in("fork-review.yml", "review")).exits(4);
    second_job(&site, &opened(&site), "fork-review.yml", "publish", &first).exits(0);
    assert!(site.pages.threads().len() == 1 && site.pages.statuses(&site.head())[0].1 == "failure");
}

#[test]
fn a_fix_is_proposed_by_a_second_job() {
    let mut site = Site::new(Kind::Github);
    let test = "import unittest, code_\nclass T(unittest.TestCase):\n def test(self): assert code_.x == 22\n";
    site.push(&[("code_.py", "x = 1\n"), ("test_code.py", test), (".gitignore", "__pycache__")]);
    let _model = site.b.model([
        call("write_file", json!({"path": "code_.py", "content": "x = 22\n"})),
        say("done"),
    ]);
    let first = step(&site, &json!({}), inputs_in("fix-build.yml", "test")).exits(0);
    second_job(&site, &json!({}), "fix-build.yml", "propose", &first).exits(0);
    assert_eq!(
        site.b.git(&["show", &format!("{}:code_.py", site.fetch("rune/fix-tests"))]),
        "x = 22"
    );
    assert!(site.pages.pulls()[0].is_draft);
}
