//! The README and the getting-started page.

use super::*;
use crate::resource::concourse::Concourse;

#[test]
fn the_readme() {
    let mut page = Page::open("README.md");
    let mut b = Bench::new();
    page.prepare(&mut b);
    page.fill("cargo run --", "rune");
    assert_has(&page.run(&b).exits(0).out, &["./test.sh passes", "done: "]);
    // This test is a part of it.
    page.not_runnable("scripts/test-tools && cargo test --workspace --locked");

    commit_cart(&b);
    b.commit(&[("Makefile", "test:\n\t@echo 190 != 180 >&2; false\n")]);
    let model = b.model([say("The discount is wrong.")]);
    assert_has(&page.run(&b).exits(0).out, &["The discount is wrong."]);
    assert_has(&model.last().body, &["190 != 180"]);

    let model = b.model([say("Done."), fix_cart(), say("Done now.")]);
    ci::github_steps(&b, &page.take_yaml()).exits(0);
    assert_has(&model.last().body, &["AssertionError"]);
    assert_has(&b.read("cart.py"), &[CART_FIX]);

    b.set_env("CI_MERGE_REQUEST_DIFF_BASE_SHA", b.git(&["rev-parse", "HEAD"]));
    let _model = b.model([commit_injection(&b)]);
    let job = &page.take_yaml()["review"];
    ci::gitlab_job(&mut b, job).exits(4);
    let report = job["artifacts"]["reports"]["codequality"].as_str().unwrap();
    assert_has(&b.read(report), &["SQL injection", "critical"]);

    let model = b.model([say("- Orders can be found.")]);
    let mut concourse = Concourse::set_pipeline(&b, &model, &page.take("yaml"), &[]);
    assert_has(&concourse.build("release-notes").exits(0).out, &["- Orders can be found."]);
    assert_eq!(model.requests().len(), 1);
    assert_has(&model.last().body, &[&b.git(&["rev-parse", "HEAD"])]);
}

#[test]
fn getting_started() {
    let mut page = Page::open("docs/getting-started.md");
    let mut b = Bench::new();
    page.prepare(&mut b);
    b.write(b.home.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.com\n");
    // A release build takes minutes.
    page.not_runnable("cargo install --locked --path .");
    let run = page.run(&b).exits(0);
    page.shows(&run.out);

    let model = b.model([say("OK")]);
    b.env.remove("RUNE_API_KEY");
    page.fill("YOUR_KEY", KEY);
    let run = page.run(&b).exits(0);
    page.shows(&run.out);
    assert_has(&model.last().headers["authorization"], &[KEY]);

    page.run(&b).exits(0);
    b.work = b.home.join("cart");
    let answer = "total() subtracts percent_off as an amount, but it is a percentage.";
    let model = b.model([read_cart(), say(answer)]);
    let run = page.run(&b).exits(0);
    page.shows(&run.out);
    assert_has(&model.results()[0], &["- percent_off"]);

    for code in [126, 1] {
        let run = page.run(&b).exits(code);
        page.shows(&run.out);
    }

    let answer = "total() now takes the discount as a percentage.";
    let _model = b.model([sh("pip install pytest"), fix_cart(), say(answer)]);
    let run = page.run(&b).exits(0);
    page.shows(&run.out);
    assert_eq!(b.git(&["status", "--porcelain"]), " M cart.py");

    let run = page.run(&b).exits(0);
    page.shows(&run.out);
    b.git(&["restore", "cart.py"]);
    let workflow: Value = serde_saphyr::from_str(&b.read(".github/workflows/rune.yml")).unwrap();
    let steps = workflow["jobs"]["fix"]["steps"].as_array().unwrap();
    let fix = steps.iter().find(|step| step["id"] == "rune").unwrap();
    let _model = b.model([say("Done."), fix_cart(), say(answer)]);
    ci::github_steps(&b, &json!([fix])).exits(0);
    assert_has(&b.read("cart.py"), &[CART_FIX]);
}
