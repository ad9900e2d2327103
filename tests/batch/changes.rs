//! Items that write: each has its own worktree, and what it changed is kept.

use super::*;

/// Each item appends its name to `log` and answers with what it then sees. `idle` changes nothing,
/// and `bad` fails late.
fn writer(request: &Request) -> Reply {
    match (prompt_of(request).as_str(), request.said_by("tool").pop()) {
        ("idle", _) => say("nothing to do"),
        (name, None) => sh(&format!("echo '{name}' >> log; cat log; ls")),
        ("bad", Some(_)) => echo(request),
        (_, Some(seen)) => say(&seen),
    }
}

#[test]
fn each_items_changes_are_its_own_and_outlive_its_worktree() {
    on(Host::MAIN, |b| {
        let _model = b.model_with(writer);
        write_items(b, ["../A b", "bad", "idle", "last"]);
        b.commit(&[("log", "start\n")]);
        batch(b, &["-M", "--allow-command", "*", "--jobs", "1"]).exits(1);
        let rows = rows(b);
        assert_eq!(column(&rows, "changed_files"), json!([["log"], ["log"], [], ["log"]]));
        let seen = rows[3]["answer"].as_str().unwrap();
        assert!(seen.contains("start\nlast\n") && !seen.contains("out.jsonl"), "{seen}");
        assert!(rows[2].get("patch_file").is_none() && b.read("log") == "start\n");
        for row in [&rows[0], &rows[1], &rows[3]] {
            b.git(&["apply", row["patch_file"].as_str().unwrap()]);
            assert_eq!(b.read("log"), format!("start\n{}\n", row["id"].as_str().unwrap()));
            b.git(&["checkout", "log"]);
        }
        assert_eq!(b.work.join("out.jsonl.patches").read_dir().unwrap().count(), 3);
        assert_eq!(b.tmp.read_dir().unwrap().count(), 0);
    });
}

#[test]
fn branches_and_output_folders_are_named_after_the_items() {
    let mut b = Bench::new();
    let _model = b.model_with(writer);
    write_items(&b, ["a", "b", "bad", "c", "src/x.lock"]);
    b.commit(&[("log", "")]);
    let places = ["--branch", "fix/", "--output-dir", "each", "--patch", "patches"];
    batch(&b, &[&["-M", "--allow-command", "*", "--jobs", "5"][..], &places].concat()).exits(1);
    assert_eq!(column(&rows(&b), "exit_code"), json!([0, 0, 1, 0, 0]));
    assert_eq!(
        ["a", "b", "c"].map(|id| b.git(&["show", &format!("fix/{id}:log")])),
        ["a", "b", "c"]
    );
    assert_eq!(
        b.git(&["show", &format!("{}:log", rows(&b)[4]["branch"].as_str().unwrap())]),
        "src/x.lock"
    );
    assert_eq!(b.git(&["branch", "--show-current"]), "main");
    assert!(
        b.read("patches/bad.patch").contains("+bad")
            && b.read("each/a/result.json").contains("FinalAnswer")
    );
}

#[test]
fn no_output_goes_through_a_link_in_the_checkout() {
    for link in ["out.jsonl", "out.jsonl.patches", "report.xml"] {
        let mut b = Bench::new();
        let model = b.model_with(writer);
        write_items(&b, ["a"]);
        let target = if link.ends_with("patches") { &b.outside } else { &b.secret };
        std::os::unix::fs::symlink(target, b.work.join(link)).unwrap();
        assert!(
            batch(&b, &["-M", "--resume", "--junit", "report.xml"])
                .exits(2)
                .error()
                .contains("is a link")
        );
        assert!(model.requests().is_empty() && b.read(&b.secret) == CANARY);
    }
}

#[test]
fn a_resume_replaces_the_branches_that_a_kill_left_and_no_others() {
    let mut b = Bench::new();
    let _model = b.model_with(writer);
    write_items(&b, ["a", "b", "c"]);
    b.commit(&[("log", "")]);
    let flags = ["-M", "--allow-command", "*", "--branch", "fix", "--jobs", "1", "--resume"];
    batch(&b, &flags).exits(0);
    batch(&b, &[&flags[..], &["--output", "another.jsonl"]].concat()).exits(2);

    // What a kill between the commits and their lines leaves.
    b.write("out.jsonl", "");
    b.git(&["branch", "-f", "fix/a", "main"]);
    let earlier = b.git(&["rev-parse", "fix/b"]);
    batch(&b, &flags).exits(1);
    let rows = rows(&b);
    assert_eq!(column(&rows, "exit_code"), json!([1, 0, 0]));
    assert_eq!(b.git(&["rev-parse", "fix/a"]), b.git(&["rev-parse", "main"]));
    assert_eq!(rows[1]["commit"], b.git(&["rev-parse", "fix/b"]));
    assert_eq!(b.git(&["rev-parse", &format!("refs/rune/replaced/{earlier}")]), earlier);
}

#[test]
fn a_worktree_made_from_an_earlier_one_holds_nothing_of_that_items_work() {
    const LOOK: &str = "find . -path ./.git -prune -o -printf '%p %y %m %l\\n' | sort; \
        cat */file */*/file; git status --short --ignored; git for-each-ref --format='%(refname)'";
    const SPOIL: &str = "cp -p quiet/file old && printf 'sly\\n' | dd of=quiet/file conv=notrunc && \
        touch -r old quiet/file && rm gone/file && echo x > deep/er/left.log && chmod 600 mode/file && \
        mv moved elsewhere && ln -s elsewhere moved && mkdir -p ro/new && chmod 500 ro/new ro && \
        git tag left && echo spoilt-$((6*7))";
    on(Host::MAIN, |b| {
        let later = b.work.join("later/file");
        let _model = b.model_with(move |request| {
            match (prompt_of(request).as_str(), request.said_by("tool").pop()) {
                ("spoil", None) => {
                    std::fs::write(&later, "edited in the checkout\n").unwrap();
                    sh(SPOIL)
                }
                (_, None) => sh(&format!("stat -c born:%z kept/in/file; {LOOK}")),
                (_, Some(seen)) => say(&seen),
            }
        });
        write_items(b, ["first", "spoil", "then"]);
        let folders = ["quiet", "gone", "deep/er", "mode", "moved", "ro", "later", "kept/in"];
        for folder in folders {
            b.write(format!("{folder}/file"), format!("in {folder}\n"));
        }
        b.commit(&[(".gitignore", "*.log\n")]);
        batch(b, &["-M", "--allow-command", "*", "--jobs", "1"]).exits(0);
        let rows = rows(b);
        let [first, spoil, then] = [0, 1, 2].map(|row| rows[row]["answer"].as_str().unwrap());
        assert!(spoil.contains("spoilt-42"), "{spoil}");
        let (first_born, first) = first.split_once("born:").unwrap().1.split_once('\n').unwrap();
        let (then_born, then) = then.split_once("born:").unwrap().1.split_once('\n').unwrap();
        let expected = first.replace("in later\n", "edited in the checkout\n");
        assert_eq!(then.replace(" M later/file\n", ""), expected);
        assert_eq!(rows[2]["changed_files"], json!([]));
        let kind = b.program("stat").args(["-f", "-c", "%T", text(&b.tmp)]).output().unwrap();
        match String::from_utf8(kind.stdout).unwrap().trim() {
            "ext2/ext3" | "xfs" | "btrfs" | "overlayfs" => assert_eq!(first_born, then_born),
            other => not_covered(&format!("making one worktree from another, on {other}")),
        }
        assert_eq!(b.tmp.read_dir().unwrap().count(), 0);
    });
}

#[test]
fn nothing_is_taken_from_where_an_earlier_item_moved_it() {
    let mut b = Bench::new();
    let _model = b.model_with(|request| match request.said_by("tool").pop() {
        None => sh(&prompt_of(request)),
        Some(seen) => say(&seen),
    });
    let cache = b.home.join("cache");
    std::fs::create_dir(&cache).unwrap();
    let cache = text(&cache);
    let lines = [format!("mv src {cache} && ln -s {cache}/src src"), "cat src/in/file".into()];
    let items = lines.map(|line| format!("{}\n", json!({"name": line})));
    b.write("items.jsonl", items.concat());
    b.commit(&[("src/in/file", "as committed")]);
    // Between mounts, `mv` would copy.
    b.host = Host::Container;
    batch(&b, &["-M", ".", "-M", cache, "--allow-command", "*", "--jobs", "1"]).exits(0);
    assert!(rows(&b)[1]["answer"].as_str().unwrap().contains("as committed"));
    assert_eq!(b.read(format!("{cache}/src/in/file")), "as committed");
}
