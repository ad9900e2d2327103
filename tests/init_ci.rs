//! `rune init --ci`: what it finds, what it refuses, and the pipelines that it writes, run.

use std::path::Path;

use crate::action::runner::Job;
use crate::publish::{Kind, Site};
use crate::resource::concourse::Concourse;
use crate::support::*;

const GITHUB: &str = ".github/workflows/rune.yml";
const PACKAGE: &str = r#"{"scripts": {"test": "grep -qx right answer"}}"#;
/// Means something to YAML, to a shell and to the templates.
const ODD: &str = "a b'\"$(touch pwned)`id`: #@TAG@\\";

fn init(b: &Bench, args: &[&str]) -> Run {
    init_in(b, "", args)
}

fn init_in(b: &Bench, folder: &str, args: &[&str]) -> Run {
    let mut command = b.command(&[&["init", "--ci"], args].concat());
    command.current_dir(b.work.join(folder));
    Running::start(command).feed("").finish()
}

fn yaml(b: &Bench, path: &str) -> Value {
    serde_saphyr::from_str(&b.read(path)).unwrap()
}

fn write(path: &str, content: &str) -> Reply {
    call("write_file", json!({"path": path, "content": content}))
}

fn github_step(b: &Bench, id: &str) -> Value {
    let steps = &yaml(b, GITHUB)["jobs"]["fix"]["steps"];
    steps.as_array().unwrap().iter().find(|step| step["id"] == id).unwrap().clone()
}

/// Runs the workflow's failing tests, and then its Rune step. The model's first answer is a bluff.
fn fix_on_github(b: &mut Bench, path: &str, content: &str) {
    init(b, &["github"]).exits(0);
    let mut tests = b.program("bash");
    tests.args(["-ec", github_step(b, "test")["run"].as_str().unwrap()]);
    assert_ne!(Running::start(tests).feed("").finish().code, 0);

    let model = b.model([say("Done."), write(path, content), say("Fixed.")]);
    let mut inputs = github_step(b, "rune")["with"].take();
    assert_eq!(inputs["api-key"], "${{ secrets.RUNE_API_KEY }}");
    inputs["api-key"] = KEY.into();
    inputs["model"] = "scripted".into();
    let job = Job::run(b, inputs).exits(0);
    assert_eq!(model.requests().len(), 3);
    assert_eq!(job.result()["changed_files"], json!([path]));
    assert_has(&b.read(&job.outputs["patch-file"]), &[&format!("+{content}")]);
}

#[test]
fn the_workflow_fixes_a_python_project() {
    let mut b = Bench::new();
    b.set_env("PATH", "/usr/bin:/bin");
    let test = "import code_\ndef test(): assert code_.x == 2\n";
    b.commit(&[("requirements.txt", ""), ("code_.py", "x = 1\n"), ("test_code.py", test)]);
    fix_on_github(&mut b, "code_.py", "x = 2\n");
}

#[test]
fn the_workflow_fixes_a_rust_project() {
    let mut b = Bench::new();
    let cargo = Path::new(env!("CARGO")).parent().unwrap();
    b.set_env("PATH", format!("{}:{}", text(cargo), b.env["PATH"]));
    let manifest = "[package]\nname = 'a'\nedition = '2021'\n[lib]\ndoctest = false\n";
    let broken = "#[test] fn t() { panic!() }\n";
    b.commit(&[("Cargo.toml", manifest), ("src/lib.rs", broken), (".gitignore", "target")]);
    fix_on_github(&mut b, "src/lib.rs", "#[test] fn t() {}\n");
}

#[test]
fn the_concourse_pipeline_fixes_a_project_in_a_folder_with_an_odd_name() {
    on(Host::MAIN, |b| {
        b.set_env("npm_config_offline", "true");
        let answer = format!("{ODD}/answer");
        b.commit(&[(&format!("{ODD}/package.json"), PACKAGE), (&answer, "wrong\n")]);
        let verify = "grep -qx right answer # it's \"so\": $HOME";
        init_in(b, ODD, &["concourse", "--verify", verify]).exits(0);
        let model = Server::scripted([say("Done."), write(&answer, "right\n"), say("Fixed.")]);
        let mut concourse = Concourse::set_pipeline(b, &model, &b.read("ci/rune.yml"), &[]);
        assert_has(&concourse.build("fix").exits(1).out, &["Fixed.", "-wrong\n+right"]);
        assert_has(&model.requests()[0].said_by("user").concat(), &["$(touch pwned)`id`", verify]);

        b.commit(&[(&answer, "right\n")]);
        concourse.build("fix").exits(0);
        assert_eq!(model.requests().len(), 3);
        let mut find = b.program("find");
        find.args(["..", "-name", "pwned"]);
        assert_eq!(Running::start(find).finish().exits(0).out, "");
    });
}

#[test]
fn the_gitlab_pipeline_opens_a_merge_request_for_a_fix_that_passes() {
    let mut site = Site::new(Kind::Gitlab);
    site.b.write("package.json", PACKAGE);
    assert_has(&init(&site.b, &["gitlab"]).exits(0).err, &["RUNE_API_KEY", "RUNE_FORGE_TOKEN"]);
    site.push(&[("answer", "wrong\n")]);
    let pipeline = yaml(&site.b, ".gitlab-ci.yml");
    assert_eq!(pipeline[".rune-job"]["stage"], "test");
    let job = |site: &Site, name: &str| {
        let mut command = site.b.program("bash");
        command.args(["-ec", pipeline[name]["script"][0].as_str().unwrap()]);
        if name != "rune-fix" {
            let folder = text(Bench::binary().parent().unwrap());
            command.env("PATH", format!("{folder}:{}", site.b.env["PATH"]));
        }
        if pipeline[name]["environment"]["name"] == "rune-publish" {
            command.env("RUNE_FORGE_TOKEN", &site.token);
        }
        command.envs([
            ("npm_config_offline", "true"),
            ("GITLAB_CI", "true"),
            ("CI_API_V4_URL", &site.api_url),
            ("CI_PROJECT_PATH", &site.repo),
            ("CI_COMMIT_BRANCH", "feature"),
        ]);
        Running::start(command).feed("").finish()
    };
    for (content, fixed, proposed) in [("worse\n", 4, 4), ("right\n", 1, 0)] {
        site.b.git(&["checkout", "."]);
        site.b.git(&["clean", "-fdq"]);
        let _model = site.b.model([write("answer", content), say("Fix it")]);
        job(&site, "rune-copy").exits(0);
        job(&site, "rune-fix").exits(fixed);
        job(&site, "rune-propose").exits(proposed);
    }
    let commit = site.fetch("rune/fix-tests");
    assert_eq!(site.b.git(&["diff", "--name-only", "HEAD", &commit]), "answer");
    assert_eq!(site.b.git(&["show", &format!("{commit}:answer")]), "right");
}

#[test]
fn each_kind_of_project_gets_its_own_tools_and_tests() {
    let pinned = r#"{"packageManager": "yarn@4.5.0+sha1.0", "scripts": {"test": "t"}}"#;
    let saved_on_windows = format!("\u{feff}{PACKAGE}\r\n");
    let extras = "[project.optional-dependencies]\r\ntests = []\r\n";
    let wrapper = "distributionUrl=https\\://example.com/gradle-7.6.4-bin.zip\r\n";
    type Files<'a> = &'a [(&'a str, &'a str)];
    let cases: [(Files, &str, &str); 11] = [
        (&[("Cargo.toml", ""), ("package.json", "{}")], "cargo test --workspace", "cargo fetch"),
        (&[("go.mod", "")], "go test ./...", "go-version-file"),
        (&[("package.json", &saved_on_windows), ("package-lock.json", "")], "npm test", "npm ci"),
        (&[("package.json", PACKAGE), (".nvmrc", "v20.10\r\n")], "npm test", "\"20.10\""),
        (&[("package.json", PACKAGE), ("pnpm-lock.yaml", "")], "pnpm test", "pnpm@10"),
        (&[("package.json", pinned)], "yarn test", "@yarnpkg/cli-dist@4.5.0\""),
        (&[("pyproject.toml", extras)], "python3 -B -m pytest", "-e '.[tests]'"),
        (&[("pyproject.toml", ""), ("uv.lock", "")], ".venv/bin/python -B -m pytest", "uv sync"),
        (&[("requirements.txt", ""), ("manage.py", "")], "python3 -B manage.py test", "-r req"),
        (&[("pom.xml", ""), (".java-version", "1.8")], "mvn -B test", "java-version: \"8\""),
        (
            &[("build.gradle.kts", ""), ("gradle/wrapper/gradle-wrapper.properties", wrapper)],
            "gradle --no-daemon test",
            "gradle-version: \"7.6.4\"",
        ),
    ];
    for (files, test, set_up) in cases {
        let b = Bench::new();
        for (path, content) in files {
            b.write(path, content);
        }
        assert_has(&init(&b, &["github"]).exits(0).err, &[test, "gh secret set RUNE_API_KEY"]);
        assert_eq!(github_step(&b, "test")["run"], test);
        assert_eq!(github_step(&b, "rune")["with"]["verify"], test);
        assert_has(&b.read(GITHUB), &[set_up]);
        for (system, file) in [("gitlab", ".gitlab-ci.yml"), ("concourse", "ci/rune.yml")] {
            init(&b, &[system]).exits(0);
            assert_has(&yaml(&b, file).to_string(), &[&format!("--verify '{test}'")]);
        }
    }
}

#[test]
fn a_project_that_is_missing_or_unclear_gets_advice_and_no_file() {
    let b = Bench::new();
    let refused = |args: &[&str], words: &[&str]| {
        assert_has(&init(&b, args).exits(2).err, words);
        assert!(!b.exists(".github") && !b.exists("ci"));
    };
    refused(&["github"], &["found no project", "Cargo.toml"]);
    b.write("package.json", "{");
    refused(&["github"], &["package.json is not valid JSON"]);
    b.write("package.json", "{}");
    refused(&["github"], &["no test command", "--verify"]);
    b.write("go.mod", "");
    b.write("Cargo.toml", "");
    refused(&["github"], &["rust (Cargo.toml), go (go.mod)", "--toolchain"]);
    refused(&["github", "--toolchain", "java"], &["found no project", "pom.xml"]);
    refused(&["github", "--model", "m"], &["--model"]);
    for (system, test) in
        [("github", "${{ secrets.X }}"), ("concourse", "((x))"), ("github", "a\nb")]
    {
        refused(&[system, "--toolchain", "go", "--verify", test], &["can't go in a pipeline"]);
    }
    init(&b, &["github", "--toolchain", "go"]).exits(0);
    assert!(!b.home.join(".rune").exists());
}

#[test]
fn a_monorepos_package_gets_its_manager_and_an_image_that_rune_runs_in() {
    let b = Bench::new();
    b.commit(&[("package.json", "{}"), ("pnpm-lock.yaml", ""), ("packages/a/.nvmrc", "16.20.2")]);
    b.write("packages/a/package.json", PACKAGE);
    let mut command = b.command(&["init", "--ci", "gitlab"]);
    assert!(command.current_dir(b.work.join("packages/a")).output().unwrap().status.success());
    assert_has(&b.read(".gitlab-ci.yml"), &["pnpm install", "node:16-bookworm"]);

    b.write("Cargo.toml", "");
    b.write("package.json", r#"{"packageManager": "bun@1.2.0"}"#);
    assert_has(&init(&b, &["github"]).exits(2).err, &["Bun", "--toolchain"]);
    init(&b, &["github", "--toolchain", "rust"]).exits(0);
}

#[test]
fn a_users_file_is_never_overwritten() {
    let b = Bench::new();
    b.write("go.mod", "");
    init(&b, &["github"]).exits(0);
    assert_has(&init(&b, &["github"]).exits(0).err, &["is up to date"]);
    let edited = b.read(GITHUB) + "# Mine\n";
    b.write(GITHUB, &edited);
    assert_has(&init(&b, &["github"]).exits(2).err, &[GITHUB, "won't overwrite"]);
    assert_eq!(b.read(GITHUB), edited);

    init(&b, &["gitlab"]).exits(0);
    assert_has(&init(&b, &["gitlab"]).exits(0).err, &[".gitlab-ci.yml is up to date"]);
    b.write(".gitlab-ci.yml", "stages: [build]\n");
    assert_has(&init(&b, &["gitlab"]).exits(0).err, &["- local: .gitlab/rune.yml"]);
    assert_eq!(b.read(".gitlab-ci.yml"), "stages: [build]\n");
    assert_eq!(yaml(&b, ".gitlab/rune.yml")[".rune-job"]["stage"], ".post");
}
