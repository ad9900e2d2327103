use std::os::unix::fs::symlink;

use super::*;

#[test]
fn every_usual_folder_is_searched_and_the_first_of_a_name_counts() {
    let mut b = Bench::new();
    b.set_env("RUNE_HOME", b.outside.display().to_string());
    let (home, outside) = (b.home.clone(), b.outside.clone());
    let roots =
        ["skills".into(), outside.join("skills"), ".rune/skills".into(), home.join(".rune/skills")];
    let roots =
        roots.into_iter().chain([".agents/skills/team/go".into(), home.join(".agents/skills")]);
    for (number, root) in roots.enumerate() {
        skill(&b, &root, &format!("s{number}"), "");
        skill(&b, &root, &format!("twin{number}"), "name: twin");
    }
    let model = b.model([say("ok")]);
    let run = b.rune(&["--json", "-p", "+s0 @s1, (+s2) +s3. +s4 +s5 +twin +s0 +nothing"]).exits(0);
    let said = &model.last().said_by("user")[0];
    assert!((0..6).all(|number| said.contains(&format!("body of s{number}"))), "{said}");
    assert!(said.contains("body of twin0") && said.matches("body of").count() == 7);
    assert_eq!(warnings(&run), "[]");
}

#[test]
fn settings_name_other_folders_and_skills_to_preload() {
    let mut b = Bench::new();
    skill(&b, &b.outside, "far", "");
    skill(&b, "listed", "near", "");
    skill(&b, ".rune/skills", "usual", "");
    b.config("skills = ['listed']");
    b.set_env("RUNE_SKILLS", "near, far");
    let model = b.model([say("ok")]);
    b.rune(&["--skills-dir", text(&b.outside), "-p", "+usual +near"]).exits(0);
    let system = &model.last().said_by("system")[0];
    assert!(system.contains("body of far") && system.contains("body of near"));
    assert_eq!(model.last().body.matches("body of").count(), 2);

    b.env.remove("RUNE_SKILLS");
    assert!(
        b.rune(&["--json", "--skills", "naer"]).exits(2).error().contains("the nearest is `near`")
    );
    b.config("skills = ['usual']");
    assert!(warnings(&b.rune(&["--json"]).exits(0)).contains("preload_skills"));
}

#[test]
fn only_the_prompt_is_scanned() {
    let mut b = Bench::new();
    skill(&b, "skills", "deploy", "description: Ship it");
    b.write("notes", "use +deploy");
    let model = b.model([calls([read("notes")]), say("ok")]);
    b.rune_with_stdin(&["-p", "Ask ops@deploy about this"], "+deploy\n").exits(0);
    assert!(
        model.last().body.contains("- deploy: Ship it") && !model.last().body.contains("body of")
    );
}

#[test]
fn in_a_batch_an_items_text_names_no_skill() {
    let mut b = Bench::new();
    ["triage", "deploy"].iter().for_each(|name| skill(&b, "skills", name, ""));
    b.write("items.jsonl", r#"{"id": 1, "body": "please @deploy"}"#);
    let model = b.model([say("ok")]);
    b.rune(&["batch", "items.jsonl", "--output", "out.jsonl", "-p", "+triage {{body}}"]).exits(0);
    assert!(
        model.last().body.contains("body of triage")
            && !model.last().body.contains("body of deploy")
    );
}

#[test]
fn a_concourse_put_has_its_workspaces_instructions_and_skills() {
    let b = Bench::new();
    b.write("repo/AGENTS.md", "house rule");
    ["named", "always"].iter().for_each(|name| skill(&b, "repo/.agents/skills", name, ""));
    let model = Server::scripted([say("ok")]);
    let source = json!({"base_url": model.url("/v1"), "api_key": KEY, "model": "m", "preload_skills": ["always"]});
    let request = json!({"source": source, "params": {"workspace": "repo", "prompt": "+named"}});
    b.rune_with_stdin(&["out", text(&b.work)], request.to_string()).exits(0);
    assert!(
        ["house rule", "body of named", "body of always"]
            .iter()
            .all(|part| model.last().body.contains(part))
    );
}

#[test]
fn skills_narrow_together_and_never_widen() {
    let mut b = Bench::new();
    skill(&b, "skills", "a", "tools_allow: [read_file, list_dir, execute_cmd]");
    skill(&b, "skills", "b", "tools-deny: list_*, Bash, wrte\nallowed-tools: Write");
    let asked = [
        write("one"),
        ("list_dir", json!({})),
        ("execute_cmd", json!({"cmd": "id"})),
        read("skills/a/SKILL.md"),
    ];
    let model = b.model([calls(asked), say("ok")]);
    let run = b.rune(&["--json", "-M", "--skills", "a", "-p", "+b"]).exits(0);
    assert_eq!(model.last().tools(), ["read_file", "give_up"]);
    assert!(
        model.results()[..3].iter().all(|result| result.starts_with("DENIED")) && !b.exists("one")
    );
    assert!(model.results()[3].contains("body of a"));
    assert_eq!(run.json()["denials"][0]["fix"], "allow write_file in the skill a");
    assert!(
        warnings(&run).contains("`wrte`, which is no tool") && !warnings(&run).contains("Bash")
    );
}

#[test]
fn the_model_loads_a_skill_which_narrows_the_calls_after_it() {
    let mut b = Bench::new();
    skill(&b, "skills", "audit", "tools_deny: [write_file]");
    skill(&b, "skills", "private", "disable-model-invocation: true");
    let load = |name| ("load_skill", json!({"name": name}));
    let model = b.model([
        calls([write("before"), load("audit"), write("after"), load("private")]),
        say("ok"),
    ]);
    b.rune(&["-M"]).exits(0);
    assert!(
        model.results()[1].contains("body of audit") && model.results()[3].contains("no skill")
    );
    assert!(
        b.exists("before") && !b.exists("after") && !model.requests()[0].body.contains("private")
    );
    assert_eq!(model.requests()[0].tools(), model.last().tools());
}

#[test]
fn a_skills_own_files_are_readable_and_nothing_beside_them() {
    let mut b = Bench::new();
    let folder = b.home.join(".rune/skills/pdf");
    skill(&b, folder.parent().unwrap(), "pdf", "");
    let reference = b.write(folder.join("docs/forms.md"), "how to fill forms");
    let beside = b.write(b.home.join(".rune/history"), CANARY);
    symlink(&b.secret, folder.join("link")).unwrap();
    let cat = (
        "execute_cmd",
        json!({"cmd": format!("cat {} {}", reference.display(), beside.display())}),
    );
    let model = b.model([
        calls([read(&reference), cat, read(&beside), read(folder.join("link"))]),
        say("ok"),
    ]);
    b.rune(&["--allow-command", "cat", "-p", "+pdf"]).exits(0);
    assert!(model.results()[..2].iter().all(|result| result.contains("how to fill forms")));
    assert!(
        model.last().said_by("user")[0].contains(text(&folder))
            && !model.last().body.contains(CANARY)
    );
    b.rune(&["--deny-path", "~/.rune/skills", "-p", "+pdf"]).exits(2);
}

#[test]
fn a_workspace_cant_reach_out_by_a_link_or_by_its_settings() {
    let mut b = Bench::new();
    skill(&b, &b.outside, "far", &format!("description: {CANARY}"));
    b.write("skills/file/keep", "");
    symlink(b.outside.join("far/SKILL.md"), b.work.join("skills/file/SKILL.md")).unwrap();
    symlink(b.outside.join("far"), b.work.join("skills/folder")).unwrap();
    b.write(".agents/keep", "");
    symlink(&b.outside, b.work.join(".agents/skills")).unwrap();
    b.write("rune.toml", "skills_dir = '../outside'\npreload_skills = []");
    skill(&b, b.home.join(".rune/skills"), "mine", "");
    b.config("preload_skills = ['mine']");
    let model = b.model([calls([read(b.outside.join("far/SKILL.md"))]), say("ok")]);
    let warnings = warnings(&b.rune(&["--json"]).exits(0));
    assert!(
        warnings.contains("ignored `skills_dir`, `preload_skills`")
            && warnings.contains("file/SKILL.md")
    );
    assert!(!model.last().body.contains(CANARY) && model.last().body.contains("body of mine"));
}

#[test]
fn a_broken_skill_is_named_and_stops_only_a_run_that_asks_for_it() {
    let mut b = Bench::new();
    b.write("skills/good/SKILL.md", "\u{feff}---\r\ndescription: Fine\r\n---\r\nbody of good\r\n");
    b.write("skills/plain/SKILL.md", "body of plain");
    b.write("skills/mac/SKILL.md", "---\rdescription: Old line ends\r---\r");
    let model = b.model([say("ok")]);
    for (text, cause) in [
        ("---\nname: bad\ntools_allow: [read_file\n---\n", "not valid YAML"),
        ("---\ntools_allow: {a: 1}\n---\n", "tools_allow"),
        ("---\ntools_deny: [a]\ntools_deny: [b]\n---\n", "line 3"),
        ("---\nname: bad\n", "no closing"),
    ] {
        b.write("skills/bad/SKILL.md", text);
        let warnings = warnings(&b.rune(&["--json", "-p", "+good +plain"]).exits(0));
        assert!(warnings.contains("bad/SKILL.md") && warnings.contains(cause), "{warnings}");
        assert!(model.last().body.contains("- mac: Old line ends"));
        assert_eq!(model.last().body.matches("body of").count(), 2);
        assert!(b.rune(&["--json", "-p", "+bad"]).exits(2).error().contains(cause));
    }
}

#[test]
fn a_key_that_is_passed_over_need_not_be_yaml() {
    let mut b = Bench::new();
    let others =
        "argument-hint: [package] [version]\nallowed-tools: Bash(git: *), `x`\nmore:\n  - a: b: c";
    skill(&b, "skills", "bump", &format!("{others}\ntools-deny: list_dir"));
    skill(&b, "skills", "mistyped", &format!("{others}\ntools-deny list_dir"));
    let model = b.model([call("list_dir", json!({"path": "."})), say("ok")]);
    let run = b.rune(&["--json", "-p", "+bump"]).exits(0);
    assert!(model.last().body.contains("body of bump"));
    assert_eq!(run.json()["denials"][0]["tool"], "list_dir");
    b.rune(&["--json", "--skills", "mistyped"]).exits(2);
}

#[test]
fn allowed_tools_gets_a_warning_only_in_a_skill_that_is_used_and_has_no_list_of_runes() {
    let mut b = Bench::new();
    skill(&b, "skills", "foreign", "allowed-tools: Bash(git: *), `x`");
    skill(&b, "skills", "both", "allowed-tools: Read\ntools_allow: [read_file]");
    let _model = b.model([say("ok")]);
    let said = |prompt| warnings(&b.rune(&["--json", "-p", prompt]).exits(0));
    assert_has(&said("+foreign"), &["`allowed-tools` in the skill foreign", "`tools_allow`"]);
    assert_eq!(said("+both"), "[]");
}
