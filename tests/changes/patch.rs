use super::{patch_of, run_line};
use crate::support::*;

const EVERY_KIND: &str = r#"sed -i s/two/2/ crlf && rm gone empty && chmod +x tool && printf 'a\0c' > binary &&
    printf '\0\1' > new.bin && mkdir -p d/e && echo n > 'd/e/a b' && echo q > 'é"q' && : > hollow && printf x > bare &&
    ln -s crlf link && rm turns && ln -s tool turns && rm file && mkdir file && echo i > file/in && rm -r dir &&
    echo f > dir && touch same && echo junk > build.log && printf 'caf\351\n' > latin"#;

fn project(b: &Bench) {
    let texts = ["gone", "tool", "turns", "file", "dir/in", "same", "bare", "latin"]
        .map(|name| (name, "old\n"));
    b.commit(&texts);
    b.commit(&[
        ("crlf", "one\r\ntwo\r\n"),
        ("binary", "a\0b"),
        ("empty", ""),
        (".gitignore", "*.log\n"),
    ]);
}

fn tree(b: &Bench) -> String {
    b.git(&["add", "-A"]);
    b.git(&["write-tree"])
}

#[test]
fn a_patch_remakes_every_kind_of_change() {
    for format in ["sha1", "sha256"] {
        let mut b = Bench::new();
        b.git(&["init", "-q", "--object-format", format]);
        project(&b);
        let (files, patch) = patch_of(&mut b, EVERY_KIND, &[]);
        let changed = "bare,binary,crlf,d/e/a b,dir,dir/in,empty,file,file/in,gone,hollow,latin,link,new.bin,tool,turns,é\"q";
        assert_eq!(files, json!(changed.split(',').collect::<Vec<_>>()));
        let wanted = tree(&b);
        b.git(&["reset", "-q", "--hard"]);
        b.git(&["apply", &patch]);
        assert_eq!(tree(&b), wanted);
    }
}

#[test]
fn what_was_dirty_before_is_left_out() {
    let mut b = Bench::new();
    b.commit(&[("a", "1\n"), ("b", "1\n"), ("c", "1\n")]);
    for name in ["a", "b", "untracked", "loose"] {
        b.write(name, "dirty\n");
    }
    b.git(&["rm", "-q", "c"]);
    let (files, patch) = patch_of(&mut b, "echo run >> b && echo run >> loose", &[]);
    assert_eq!(files, json!(["b", "loose"]));
    b.git(&["apply", "-R", &patch]);
    assert_eq!([b.read("a"), b.read("b"), b.read("loose")], ["dirty\n"; 3]);
}

#[test]
fn no_repository_is_needed_and_a_reverted_write_is_no_change() {
    let mut b = Bench::new();
    b.write("a", "1\n");
    b.write("b", "1\n");
    let (files, patch) = patch_of(&mut b, "echo 2 > a", &[]);
    b.git(&["apply", "-R", &patch]);
    assert_eq!((files, b.read("a")), (json!(["a"]), "1\n".into()));

    b.write(".gitignore", "*.log\n");
    let write = |path, content| call("write_file", json!({"path": path, "content": content}));
    let _model =
        b.model([write("b", "2\n"), write("b", "1\n"), write("x.log", ""), sh("rm a"), say("ok")]);
    let result = b.rune(&["--json", "-M", "--allow-command", "rm"]).exits(0).json();
    assert_eq!(result["changed_files"], json!(["a", "x.log"]));
}

#[test]
fn ignore_rules_count_as_they_do_for_git() {
    let mut b = Bench::new();
    b.commit(&[("out/kept", "1\n")]);
    b.commit(&[(".gitignore", "/out/\n.env\n")]);
    b.write(".env", CANARY);
    b.write(".git/info/exclude", "*.tmp\n");
    assert_eq!(
        patch_of(&mut b, "echo 2 > out/kept && touch out/new a.tmp", &[]).0,
        json!(["out/kept"])
    );
    let (files, patch) = patch_of(&mut b, "echo made > .gitignore && touch made", &[]);
    assert!(files == json!([".gitignore"]) && !b.read(patch).contains(CANARY), "{files}");
}

#[test]
fn converted_line_endings_give_the_patch_that_git_would() {
    let mut b = Bench::new();
    b.commit(&[("d/.gitattributes", "*.bat text eol=crlf\n"), ("d/a.bat", "one\r\ntwo\r\n")]);
    let (_, patch) = patch_of(&mut b, "sed -i s/two/2/ d/a.bat", &[]);
    assert_eq!(b.read(&patch).trim_end(), b.git(&["diff", "--full-index"]));
}

#[test]
fn a_workspace_inside_a_checkout_gives_paths_from_the_top() {
    let mut b = Bench::new();
    b.commit(&[("app/a", "1\n"), (".gitignore", "/app/*.log\n")]);
    let (files, patch) =
        patch_of(&mut b, "echo 2 > a && touch x.log", &["-C", "app", "--worktree"]);
    b.git(&["apply", &patch]);
    assert_eq!((files, b.read("app/a")), (json!(["a"]), "2\n".into()));
}

#[test]
fn a_worktree_leaves_the_checkout_alone() {
    on(Host::MAIN, |b| {
        b.commit(&[("a", "1\n"), ("private/key", CANARY)]);
        b.write("a", "dirty\n");
        let line = format!(
            "git diff | grep -q dirty && git log -1 && echo run >> a && ! test -e private/key && (echo x > {}/a; true)",
            text(&b.work)
        );
        let (files, patch) = patch_of(b, &line, &["--worktree", "--deny-path", "private"]);
        assert_eq!((files, b.read("a")), (json!(["a"]), "dirty\n".into()));
        assert_eq!(std::fs::read_dir(&b.tmp).unwrap().count(), 0, "the copy is gone");
        b.git(&["apply", &patch]);
        assert_eq!(b.read("a"), "dirty\nrun\n");
    });
}

#[test]
fn the_output_folder_is_written_however_the_run_ends() {
    let mut b = Bench::new();
    b.commit(&[("a", "1\n")]);
    let run = run_line(&mut b, "echo 2 > a", &["--output-dir", "out/rune"]).exits(0);
    assert_eq!(b.read("out/rune/result.json"), run.out);
    assert_eq!(run.json()["answer"], b.read("out/rune/response.txt"));
    assert!(b.read("out/rune/changes.patch").contains("-1\n+2\n"));

    let run = run_line(&mut b, "true", &["--output-dir", "out/rune", "--output-schema", "absent"])
        .exits(2);
    assert_eq!(b.read("out/rune/result.json"), run.out);
    assert_eq!([b.read("out/rune/response.txt"), b.read("out/rune/changes.patch")], [""; 2]);
}

#[test]
fn an_interrupted_run_still_gives_its_patch() {
    let mut b = Bench::new();
    let _model = b.model([sh("echo 1 > a; sleep 100")]);
    let flags = ["--json", "-M", "--allow-command", "sleep", "--patch", "out.patch"];
    let running = Running::start(b.command(&flags)).feed("go");
    wait_for("the file", || b.exists("a") && b.read("a") == "1\n");
    running.signal(nix::sys::signal::Signal::SIGTERM);
    assert_eq!(running.finish().exits(143).json()["changed_files"], json!(["a"]));
    assert!(b.read("out.patch").contains("+1\n"));
}

#[test]
fn a_run_that_cannot_write_says_so_and_a_bad_path_costs_no_call() {
    let mut b = Bench::new();
    let model = b.model([say("ok")]);
    assert!(b.rune(&["--json", "--patch", "."]).exits(2).error().contains("can't write ."));
    assert!(model.requests().is_empty());
    assert!(
        b.rune(&["--patch", "p"]).exits(0).err.contains("pass --mount-rw")
            && b.read("p").is_empty()
    );
}

#[test]
fn a_snapshot_gives_the_diff_since_then_with_chosen_context() {
    let b = Bench::new();
    b.commit(&[("a", "1\n2\n3\n")]);
    let mut config = rune_agent::Config::default();
    config.workspace = b.work.clone();
    let snapshot = rune_agent::Snapshot::take(&config).unwrap();
    assert_eq!(snapshot.diff(3).unwrap(), "");
    b.write("a", "1\nx\n3\n");
    assert!(snapshot.diff(1).unwrap().ends_with("@@\n 1\n-2\n+x\n 3\n"));
    assert!(snapshot.diff(0).unwrap().ends_with("@@ -2 +2 @@\n-2\n+x\n"));
}

#[test]
fn a_wide_tree_is_walked_whole() {
    let mut b = Bench::new();
    let names: Vec<_> = (100..170).map(|n| format!("{n}/in/a")).collect();
    b.commit(&names.iter().map(|name| (name.as_str(), "1\n")).collect::<Vec<_>>());
    assert_eq!(patch_of(&mut b, "sed -i s/1/2/ */in/a", &[]).0, json!(names));
}

#[test]
fn the_result_names_the_commit_that_the_patch_applies_to() {
    let mut b = Bench::new();
    let patch = text(&b.home.join("out.patch")).to_owned();
    let outside_git = run_line(&mut b, "echo 1 > a", &["--patch", &patch]).exits(0).json();
    b.commit(&[]);
    let start = b.git(&["rev-parse", "HEAD"]);
    let both = run_line(&mut b, "echo 2 > a", &["--patch", &patch, "--commit"]).exits(0).json();
    let no_patch = run_line(&mut b, "echo 3 > a", &["--commit"]).exits(0).json();
    assert_eq!(both["base_commit"], start);
    assert_eq!([outside_git.get("base_commit"), no_patch.get("base_commit")], [None, None]);
}

#[test]
fn a_patch_of_large_texts_applies_and_holds_only_the_changes() {
    const EDITS: &str = r"sed -i -e 1d -e '90000s/$/ more/' -e '$a last' long && printf end >> long &&
        chmod +x long same && rm gone && seq 200000 > 'é new' && : > emptied";
    for format in ["sha1", "sha256"] {
        let mut b = Bench::new();
        b.git(&["init", "-q", "--object-format", format]);
        let lines: String = (0..300_000).map(|number| format!("{number}\n")).collect();
        b.commit(&["long", "same", "gone", "emptied"].map(|name| (name, lines.as_str())));
        let (files, patch) = patch_of(&mut b, EDITS, &[]);
        assert_eq!(files, json!(["emptied", "gone", "long", "same", "é new"]));
        let wanted = tree(&b);
        let counts = b.git(&["diff", "--cached", "--no-renames", "--numstat"]);
        b.git(&["reset", "-q", "--hard"]);
        assert_eq!(b.git(&["apply", "--numstat", &patch]), counts);
        b.git(&["apply", "--3way", &patch]);
        assert_eq!(tree(&b), wanted);
        let ids =
            ["HEAD:long".into(), format!("{wanted}:long")].map(|it| b.git(&["rev-parse", &it]));
        assert!(b.read(&patch).contains(&format!("\nindex {}\n", ids.join(".."))));
    }
}

#[test]
fn a_patch_that_holds_caches_gets_a_warning() {
    let mut b = Bench::new();
    b.commit(&[("a", "1\n")]);
    let line = "mkdir -p src/__pycache__ target build && \
        touch src/__pycache__/a.pyc target/CACHEDIR.TAG build/source.c";
    let patch = b.home.join("out.patch");
    let result = run_line(&mut b, line, &["--patch", text(&patch)]).exits(0).json();
    let warning =
        "caches or packages went into the patch; list them in .gitignore: src/__pycache__, target";
    assert_eq!(result["warnings"], json!([warning]));
}
