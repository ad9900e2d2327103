//! The recipe of each toolchain.

use std::fs;
use std::path::{Path, PathBuf};

use super::cache::Seed;
use super::grants::{Grants, in_scratch, path_in, paths_in, root_of};
use crate::environment::{PROXY_PORT, SCRATCH};

/// Deeper than any cache: every file gets a link of its own.
const EVERY_FOLDER: usize = 32;

pub(super) fn rust(grants: &mut Grants) {
    let cargo_home = grants.locate("CARGO_HOME", ".cargo");
    grants.programs(&["cargo", "rustc"], cargo_home.as_ref().map(|home| home.join("bin")));
    grants.expect("rust", "cargo");
    if let Some(rustup) =
        grants.locate("RUSTUP_HOME", ".rustup").and_then(|home| grants.read(&home))
    {
        grants.set("RUSTUP_HOME", rustup);
        grants.set("RUSTUP_AUTO_INSTALL", "0");
    }
    if let Some(home) = cargo_home {
        grants.expect_read_only(&home.join("registry"));
        // Cargo reads the `.cargo` of each folder above the project, and would join a second copy's
        // lists to it.
        let is_found_anyway =
            grants.workspace().ancestors().any(|above| above.join(".cargo") == home);
        for name in ["config", "config.toml"] {
            if let Some(file) = grants.settings(&home.join(name))
                && !is_found_anyway
            {
                grants.mirror(&file, Path::new(".cargo").join(name), 0);
            }
        }
        // rustup puts `bin` first on PATH, so that one stays read-only as a whole.
        let parts = [
            ("bin", 0),
            ("registry/index", EVERY_FOLDER),
            ("registry/cache", 2),
            ("registry/src", 2),
            ("git/db", 1),
            ("git/checkouts", 2),
        ];
        for (part, folders) in parts {
            grants.mirror(&home.join(part), Path::new(".cargo").join(part), folders);
        }
    }
    grants.set("CARGO_HOME", in_scratch(".cargo"));
    grants.inherit(&[
        "RUSTUP_TOOLCHAIN",
        "RUSTFLAGS",
        "RUSTDOCFLAGS",
        "RUST_BACKTRACE",
        "CARGO_INCREMENTAL",
    ]);
    if !grants.has_network() {
        grants.set("CARGO_NET_OFFLINE", "true");
    }
    let target = path_in("CARGO_TARGET_DIR");
    if !grants.is_writable(&target.clone().unwrap_or_else(|| grants.workspace().join("target"))) {
        grants.set("CARGO_TARGET_DIR", in_scratch("target"));
    } else if let Some(target) = target {
        grants.set("CARGO_TARGET_DIR", target);
    }
}

pub(super) fn node(grants: &mut Grants) {
    for root in grants.programs(&["node", "npm", "pnpm", "yarn"], path_in("NVM_BIN")) {
        grants.settings(&root.join("etc/npmrc"));
        // A package manager that npm installed under a prefix of its own.
        if root.parent().is_some_and(|folder| folder.ends_with("node_modules")) {
            grants.read_parts(&root, &["dist", "node_modules", "package.json"]);
        }
    }
    grants.expect("node", "node");
    grants.settings(Path::new("/etc/npmrc"));
    // With a lock file, npm finds a package by its digest and needs no index.
    if let Some(cache) =
        path_in("NPM_CONFIG_CACHE").or_else(|| grants.locate("npm_config_cache", ".npm"))
    {
        grants.expect_read_only(&cache);
        grants.mirror(&cache.join("_cacache/content-v2"), ".npm/_cacache/content-v2", EVERY_FOLDER);
    }
    grants.set("npm_config_cache", in_scratch(".npm"));
    // Each of these would call the registry, and be denied, after a command that didn't need it.
    for setting in ["npm_config_audit", "npm_config_fund", "npm_config_update_notifier"] {
        grants.set(setting, "false");
    }
    grants.inherit(&["NODE_ENV", "NPM_CONFIG_REGISTRY", "npm_config_registry"]);
}

pub(super) fn python(grants: &mut Grants) {
    let venv = path_in("VIRTUAL_ENV");
    let programs = ["python3", "python", "pip", "pytest", "uv"];
    let mut roots = grants.programs(&programs, venv.as_ref().map(|venv| venv.join("bin")));
    grants.expect("python", "python3");
    let parents =
        paths_in("PATH").into_iter().filter_map(|folder| folder.parent().map(PathBuf::from));
    roots.extend(parents.chain(venv.clone()).filter(|root| root.join("pyvenv.cfg").is_file()));
    // A virtual environment's interpreter is a link to its base, which need not be on PATH.
    let local = [".venv", "venv"].map(|name| grants.workspace().join(name));
    let bases = local.iter().chain(&roots).filter_map(|venv| root_of(&venv.join("bin/python")));
    roots.extend(bases.collect::<Vec<_>>());
    roots.sort();
    roots.dedup();
    for root in &roots {
        grants.code(root);
        grants.read_parts(root, &["pyvenv.cfg", "ssl/cacert.pem", "ssl/cert.pem"]);
        grants.close(Some(root.join("pip.conf")));
    }
    if let Some(venv) = venv {
        if grants.is_writable(&venv) {
            let python = venv.join("bin/python");
            grants.warn(format!(
                "the virtual environment is writable, so it is not on PATH; allow and run {}",
                python.display()
            ));
        }
        grants.set("VIRTUAL_ENV", venv);
    }
    if let Some(pyenv) = grants.locate("PYENV_ROOT", ".pyenv") {
        let parts = ["bin", "libexec", "plugins", "pyenv.d", "shims", "version", "versions"];
        grants.read_parts(&pyenv, &parts);
        for version in children(&pyenv.join("versions")) {
            grants.close(Some(version.join("pip.conf")));
        }
    }
    // The builds in the Actions tool cache find their own libpython this way.
    let is_own = |folder: &PathBuf| {
        roots.iter().any(|root| root.join("lib") == *folder) && !grants.is_writable(folder)
    };
    if let Some(libraries) = paths_in("LD_LIBRARY_PATH").into_iter().find(is_own) {
        grants.set("LD_LIBRARY_PATH", libraries);
    }
    user_packages(grants);
    grants.settings(Path::new("/etc/pip.conf"));
    if let Some(wheels) = path_in("PIP_FIND_LINKS").and_then(|folder| grants.read(&folder)) {
        grants.set("PIP_FIND_LINKS", wheels);
    }
    grants.set("PIP_DISABLE_PIP_VERSION_CHECK", "1");
    grants.inherit(&[
        "PYENV_VERSION",
        "PYTHONDONTWRITEBYTECODE",
        "PIP_INDEX_URL",
        "PIP_EXTRA_INDEX_URL",
    ]);
}

/// What `pip install --user` installed stays importable, and further installs go to the scratch
/// folder.
fn user_packages(grants: &mut Grants) {
    grants.set("PYTHONUSERBASE", in_scratch(".local"));
    let Some(base) = grants.locate("PYTHONUSERBASE", ".local") else { return };
    for version in children(&base.join("lib")) {
        if let (Some(name), Some(packages)) =
            (version.file_name(), grants.read(&version.join("site-packages")))
        {
            let at = Path::new(".local/lib").join(name).join("site-packages/host.pth");
            grants.seed(Seed::File { text: packages.into_os_string().into_encoded_bytes(), at });
        }
    }
}

pub(super) fn go(grants: &mut Grants) {
    let named_root = path_in("GOROOT");
    let roots = grants.programs(&["go"], named_root.as_ref().map(|root| root.join("bin")));
    grants.expect("go", "go");
    for root in roots.iter().filter(|root| root.join("src/runtime").is_dir()) {
        grants.read(root);
    }
    if let Some(root) = named_root.and_then(|root| grants.read(&root)) {
        grants.set("GOROOT", root);
    }
    let gopath = paths_in("GOPATH").into_iter().next().or_else(|| grants.in_home("go"));
    let modules = path_in("GOMODCACHE").or_else(|| Some(gopath.as_ref()?.join("pkg/mod")));
    if let Some(gopath) = &gopath {
        grants.read_parts(gopath, &["bin"]);
    }
    if let Some(modules) = &modules {
        grants.expect_read_only(modules);
    }
    // Go's download cache has the layout of a module proxy.
    let cached = modules.and_then(|modules| grants.read(&modules.join("cache/download")));
    let cached = cached
        .and_then(|folder| url::Url::from_file_path(folder).ok())
        .map(|url| format!("{url},"));
    let remote = if grants.has_network() {
        grants.harmless("GOPROXY").unwrap_or_else(|| "https://proxy.golang.org,direct".into())
    } else {
        "off".into()
    };
    grants.set("GOPROXY", cached.unwrap_or_default() + &remote);
    // GOPRIVATE itself would send private modules past that cache.
    if let Some(private) = grants.harmless("GONOSUMDB").or_else(|| grants.harmless("GOPRIVATE")) {
        grants.set("GONOSUMDB", private);
    }
    grants.inherit(&["GOFLAGS", "GOSUMDB", "GOTOOLCHAIN", "CGO_ENABLED"]);
}

pub(super) fn java(grants: &mut Grants) {
    let java_home = path_in("JAVA_HOME");
    for root in grants.programs(
        &["java", "javac", "mvn", "gradle"],
        java_home.as_ref().map(|home| home.join("bin")),
    ) {
        if root.join("release").is_file() && root.join("bin/java").is_file() {
            grants.read(&root);
        } else if root.join("bin/mvn").is_file() {
            grants.read_parts(&root, &["conf/logging"]);
            grants.settings(&root.join("conf/settings.xml"));
            grants.settings(&root.join("conf/toolchains.xml"));
        }
    }
    grants.expect("java", "java");
    if let Some(home) = java_home.and_then(|home| grants.read(&home)) {
        grants.set("JAVA_HOME", home);
    }
    if let Some(repository) = grants.in_home(".m2/repository") {
        grants.expect_read_only(&repository);
        grants.mirror(&repository, ".m2/repository", EVERY_FOLDER);
    }
    if let Some(gradle) = grants.locate("GRADLE_USER_HOME", ".gradle")
        && grants.read(&gradle.join("caches/modules-2")).is_some()
    {
        grants.set("GRADLE_RO_DEP_CACHE", gradle.join("caches"));
    }
    // The JVM ignores HOME, TMPDIR and the proxy variables, and keeps its counters in /tmp.
    let mut options = format!(
        "-Duser.home=\"{}\" -Djava.io.tmpdir=\"{SCRATCH}\" -Dmaven.repo.local=\"{SCRATCH}/.m2/repository\" -XX:-UsePerfData",
        grants.command_home()
    );
    if grants.has_network() {
        for scheme in ["http", "https"] {
            options +=
                &format!(" -D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={PROXY_PORT}");
        }
        options += " -Daether.connector.http.useSystemProperties=true";
    }
    grants.set("JAVA_TOOL_OPTIONS", options);
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
