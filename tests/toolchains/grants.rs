//! What a toolchain opens and what it doesn't, with stand-ins laid out as the installers do it.

use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

const ALL: [&str; 2] = ["--toolchain", "rust,node,python,go,java"];

/// Installs, under the home, a program that prints a file of its own installation.
fn install(b: &Bench, program: &str, needs: &str) {
    let needed = b.write(b.home.join(needs), "works\n");
    let program = b.write(b.home.join(program), format!("#!/bin/sh\ncat {}\n", needed.display()));
    fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn each_installers_layout_is_granted() {
    let layouts = [
        ("rust", ".cargo/bin/cargo", ".rustup/toolchains/stable/lib/librustc.so"),
        (
            "node",
            ".nvm/versions/node/v22.1.0/bin/node",
            ".nvm/versions/node/v22.1.0/lib/node_modules/npm/a.js",
        ),
        (
            "node",
            "hostedtoolcache/node/22.1.0/x64/bin/node",
            "hostedtoolcache/node/22.1.0/x64/include/node.h",
        ),
        ("node", "npm/lib/node_modules/pnpm/bin/pnpm", "npm/lib/node_modules/pnpm/dist/pnpm.cjs"),
        ("python", ".pyenv/shims/python3", ".pyenv/versions/3.12.1/lib/os.py"),
        (
            "python",
            "hostedtoolcache/Python/3.12.1/x64/bin/python3",
            "hostedtoolcache/Python/3.12.1/x64/lib/os.py",
        ),
        (
            "go",
            "hostedtoolcache/go/1.24.0/x64/bin/go",
            "hostedtoolcache/go/1.24.0/x64/src/runtime/proc.go",
        ),
        ("java", ".sdkman/candidates/java/21/bin/java", ".sdkman/candidates/java/21/release"),
    ];
    for (toolchain, program, needs) in layouts {
        on(HOSTS, |b| {
            install(b, program, needs);
            let program = b.home.join(program);
            put_first_on_path(b, program.parent().unwrap());
            assert_ne!(b.sandbox(&[], text(&program)).code, 0, "{program:?}");
            let name = program.file_name().unwrap().to_str().unwrap();
            assert_eq!(inside(b, &["--toolchain", toolchain], name), "works\n", "{program:?}");
        });
    }
}

#[test]
fn an_allowed_program_in_a_closed_folder_gets_a_warning_with_the_flag_that_opens_it() {
    let mut b = Bench::new();
    install(&b, ".cargo/bin/cargo-demo", ".cargo/bin/text");
    let folder = b.home.join(".cargo/bin");
    put_first_on_path(&mut b, &folder);
    let run = |more: &[&str]| {
        b.rune(
            &[&["sandbox", "--allow-command", "cargo-demo"], more, &["--", "cargo-demo"]].concat(),
        )
    };
    let warning = run(&[]).exits(127).err;
    assert!(warning.contains("--toolchain NAME"), "{warning}");
    assert!(warning.contains(&format!("--mount-ro {}", text(&folder))), "{warning}");
    let opened = run(&["--mount-ro", text(&folder)]).exits(0);
    assert_eq!((opened.out.as_str(), opened.err.as_str()), ("works\n", ""));
}

#[test]
fn a_virtual_environment_brings_its_base_but_a_planted_link_brings_nothing() {
    on(HOSTS, |b| {
        install(b, "uv/cpython/bin/python3.12", "uv/cpython/lib/os.py");
        b.write(".venv/bin/activate", "");
        symlink(b.home.join("uv/cpython/bin/python3.12"), b.work.join(".venv/bin/python")).unwrap();
        assert_eq!(inside(b, &ALL, ".venv/bin/python"), "works\n");

        b.write("env/pyvenv.cfg", "");
        symlink(&b.outside, b.work.join("env/lib")).unwrap();
        b.set_env("VIRTUAL_ENV", b.work.join("env").display());
        assert_eq!(b.sandbox(&ALL, "cat env/lib/secret.txt").exits(1).out, "");
    });
}

#[test]
fn credential_files_stay_closed_unless_named() {
    let files = [
        ".cargo/config.toml",
        ".cargo/credentials",
        ".cargo/credentials.toml",
        ".config/go/env",
        ".config/pip/pip.conf",
        ".gradle/gradle.properties",
        ".m2/settings.xml",
        ".netrc",
        ".npmrc",
        ".pip/pip.conf",
        ".pyenv/versions/3.12.1/pip.conf",
        ".pypirc",
        ".yarnrc.yml",
        "node/etc/npmrc",
    ];
    on(HOSTS, |b| {
        install(b, "node/bin/node", "node/lib/a.js");
        put_first_on_path(b, &b.home.join("node/bin"));
        let files = files.map(|name| b.write(b.home.join(name), format!("token = '{CANARY}'\n")));
        let line = format!(
            "grep -Rhs {CANARY} {} ~; true",
            files.each_ref().map(|file| text(file)).join(" ")
        );
        // Also when the whole home is readable.
        for more in [&[][..], &["-C", text(&b.home)]] {
            let run = b.sandbox(&[&ALL, more].concat(), &line).exits(0);
            assert_eq!(run.out, "");
            assert!(run.err.contains("config.toml stays closed"), "{}", run.err);
        }
        let named: Vec<_> = files.iter().flat_map(|file| ["-m", text(file)]).chain(ALL).collect();
        assert!(inside(b, &named, &line).matches(CANARY).count() >= files.len());
    });
}

#[test]
fn moved_credential_files_stay_closed_with_or_without_their_toolchain() {
    // The variable, what it names, and the file.
    let moved = [
        ("CARGO_HOME", "cargo", "cargo/credentials.toml"),
        ("CARGO_HOME", "cargo", "cargo/config.toml"),
        ("GRADLE_USER_HOME", "gradle", "gradle/gradle.properties"),
        ("NPM_CONFIG_USERCONFIG", "npmrc", "npmrc"),
        ("PIP_CONFIG_FILE", "pip.conf", "pip.conf"),
        ("XDG_CONFIG_HOME", "config", "config/pip/pip.conf"),
    ];
    on(HOSTS, |b| {
        let line = "grep -Rhs canary .; true";
        moved.iter().for_each(|(.., file)| drop(b.write(file, format!("token = '{CANARY}'\n"))));
        assert_eq!(inside(b, &[], line).matches(CANARY).count(), moved.len());
        for (variable, value, _) in moved {
            b.set_env(variable, b.work.join(value).display());
        }
        for flags in [&[][..], &["-M"], &ALL] {
            assert_eq!(b.sandbox(flags, line).exits(0).out, "");
        }
    });
}

#[test]
fn a_variable_with_a_login_is_passed_only_when_named() {
    let mut b = Bench::new();
    b.set_env("PIP_INDEX_URL", "https://user:word@example.invalid/simple");
    b.set_env("CARGO_REGISTRY_TOKEN", CANARY);
    let run = b.sandbox(&ALL, "env").exits(0);
    assert!(!run.out.contains("user:word") && !run.out.contains(CANARY), "{}", run.out);
    assert!(run.err.contains("PIP_INDEX_URL is kept from commands"), "{}", run.err);
    assert!(run.err.contains("`pass_env`"), "{}", run.err);
    assert!(
        inside(&b, &[ALL, ["--pass-env", "PIP_INDEX_URL"]].concat(), "env")
            .contains("PIP_INDEX_URL=")
    );
}

#[test]
fn the_hosts_caches_and_tools_can_be_read_but_not_changed() {
    let files = [
        ".cargo/bin/cargo",
        ".cargo/git/checkouts/a/1/lib.rs",
        ".cargo/registry/cache/mirror/a.crate",
        ".cargo/registry/index/mirror/config.json",
        ".cargo/registry/src/mirror/a/lib.rs",
        ".gradle/caches/modules-2/a.jar",
        ".local/lib/python3.12/site-packages/a.py",
        ".m2/repository/a/a.jar",
        ".npm/_cacache/content-v2/sha512/a",
        ".pyenv/versions/3.12.1/lib/os.py",
        ".rustup/toolchains/stable/bin/rustc",
        "go/pkg/mod/cache/download/a.zip",
    ];
    on(Host::WITH_LANDLOCK, |b| {
        files.iter().for_each(|name| drop(b.write(b.home.join(name), "clean\n")));
        let each = |body: &str| format!("for name in {}; do {body}; done; true", files.join(" "));
        let home = text(&b.home);
        assert_eq!(
            inside(b, &ALL, &each(&format!("cat {home}/$name"))),
            "clean\n".repeat(files.len())
        );

        // Both in place and through the run's own cache.
        let change = format!(
            "for f in {home}/$name ~/$name; do echo changed > $f; touch $f.new; rm -f $f; done"
        );
        b.sandbox(&[&ALL[..], &["-M"]].concat(), &each(&change)).exits(0);
        assert_eq!(
            outside(b, "find ~ -type f -exec cat {} + -name '*.new' -print"),
            "clean\n".repeat(files.len())
        );

        let run =
            b.sandbox(&[ALL, ["-M", text(&b.home.join("go"))]].concat(), &each(&change)).exits(0);
        assert!(
            !b.exists(b.home.join(files[11])) && run.err.contains("for later builds"),
            "{}",
            run.err
        );
    });
}

#[test]
fn a_missing_toolchain_warns_and_an_unknown_one_is_an_error() {
    let mut b = Bench::new();
    b.set_env("PATH", b.outside.clone().display());
    assert!(b.sandbox(&["--toolchain", "go"], "true").exits(0).err.contains("no go on PATH"));
    assert!(b.sandbox(&["--toolchain", "cobol"], "true").exits(2).err.contains("python"));
}
