//! What kind of project a folder holds, and how CI installs and tests it.

use clap::ValueEnum;
use rune_agent::Stop;
use serde_json::Value;
use toml_edit::DocumentMut;

use super::folder::{Folder, version};

/// The usual names for a Python project's list of what its tests need.
const TEST_EXTRAS: [&str; 4] = ["test", "tests", "testing", "dev"];
/// A monorepo has one of these above its packages. npm finds its own way up.
const MONOREPO_LOCKS: [&str; 4] = ["pnpm-lock.yaml", "yarn.lock", "bun.lock", "bun.lockb"];
const REQUIREMENTS: [&str; 6] = [
    "requirements.txt",
    "requirements-dev.txt",
    "requirements_dev.txt",
    "dev-requirements.txt",
    "requirements-test.txt",
    "test-requirements.txt",
];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Language {
    Rust,
    Node,
    Python,
    Go,
    Java,
}

impl Language {
    fn name(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::Node => "node",
            Self::Python => "python",
            Self::Go => "go",
            Self::Java => "java",
        }
    }

    /// The files that give such a project away.
    fn markers(self) -> &'static [&'static str] {
        match self {
            Self::Rust => &["Cargo.toml"],
            Self::Node => &["package.json"],
            Self::Python => &["pyproject.toml", "setup.py", "requirements.txt"],
            Self::Go => &["go.mod"],
            Self::Java => &[
                "pom.xml",
                "build.gradle",
                "build.gradle.kts",
                "settings.gradle",
                "settings.gradle.kts",
            ],
        }
    }
}

#[derive(Default)]
pub(super) struct Project {
    pub(super) toolchain: &'static str,
    pub(super) marker: &'static str,
    /// A container image that has the tools, as its name and its tag.
    pub(super) image: (&'static str, String),
    /// The GitHub actions that install them.
    pub(super) actions: Vec<Action>,
    /// Shell lines that fetch the packages, outside the sandbox.
    pub(super) install: Vec<String>,
    /// Empty if the project names no tests.
    pub(super) test: String,
    /// What the model may run beside that line.
    pub(super) commands: Vec<&'static str>,
    /// Whether the tests fetch packages themselves, and so need the registry in the sandbox.
    pub(super) downloads: bool,
    /// Whether the tools use UDP, which only a sandbox with namespaces offers.
    pub(super) needs_namespaces: bool,
}

pub(super) struct Action {
    pub(super) uses: &'static str,
    pub(super) inputs: Vec<(&'static str, String)>,
}

/// The one project in `folder`, or the one in the `wanted` language. `test` replaces its own.
pub(super) fn find(
    folder: &Folder,
    wanted: Option<Language>,
    test: Option<&str>,
) -> Result<Project, Stop> {
    let languages = wanted.as_ref().map_or(Language::value_variants(), std::slice::from_ref);
    let mut found = Vec::new();
    for language in languages {
        let Some(marker) = language.markers().iter().find(|name| folder.has(name)) else {
            continue;
        };
        let project = match language {
            Language::Rust => Ok(rust()),
            Language::Node => node(folder),
            Language::Python => python(folder),
            Language::Go => Ok(go(folder)),
            Language::Java => java(folder),
        };
        let is_here = |kind: &&Language| kind.markers().iter().any(|name| folder.has(name));
        let mut project = match project {
            Err(stop) if languages.iter().filter(is_here).count() > 1 => {
                let advice = "For another language's project here, pass --toolchain NAME";
                return Err(Stop::Usage(format!("{stop}. {advice}")));
            }
            project => project?,
        };
        project.toolchain = language.name();
        project.marker = marker;
        if let Some(test) = test {
            project.test = test.trim().into();
        }
        found.push(project);
    }
    if found.is_empty() {
        let markers: Vec<_> = languages.iter().flat_map(|kind| kind.markers()).copied().collect();
        return Err(Stop::Usage(format!(
            "found no project here: there is none of {}. Run this in the project's folder, or \
             start from an example in Rune's pipelines/ folder",
            markers.join(", ")
        )));
    }
    choose(found)
}

fn choose(mut found: Vec<Project>) -> Result<Project, Stop> {
    // Projects in other languages often have a package.json just for their tools.
    found.retain(|project| !project.test.is_empty());
    if found.len() > 1 {
        let name = |project: &Project| format!("{} ({})", project.toolchain, project.marker);
        return Err(Stop::Usage(format!(
            "found several projects here: {}. Choose one with --toolchain NAME",
            found.iter().map(name).collect::<Vec<_>>().join(", ")
        )));
    }
    let advice = "the project has no test command; give one with --verify COMMAND";
    found.pop().ok_or_else(|| Stop::Usage(advice.into()))
}

fn rust() -> Project {
    // GitHub's runners have rustup, which installs what rust-toolchain.toml names.
    Project {
        image: ("rust", "1".into()),
        install: vec!["cargo fetch".into()],
        test: "cargo test --workspace".into(),
        commands: vec!["cargo"],
        ..Project::default()
    }
}

fn go(folder: &Folder) -> Project {
    let inputs = vec![("go-version-file", folder.path_of("go.mod"))];
    Project {
        image: ("golang", "1".into()),
        actions: vec![Action { uses: "actions/setup-go@v6", inputs }],
        install: vec!["go mod download".into()],
        test: "go test ./...".into(),
        commands: vec!["go"],
        ..Project::default()
    }
}

fn node(folder: &Folder) -> Result<Project, Stop> {
    let package = node_manifest(folder)?;
    let monorepo = folder.nearest_with(&MONOREPO_LOCKS);
    let stands_alone = folder.has("package-lock.json");
    let (manager, install) = node_packages(if stands_alone { folder } else { &monorepo })?;
    let script = package["scripts"]["test"].as_str().unwrap_or_default();
    // `npm init` writes a script that only says this.
    let has_tests = !script.is_empty() && !script.contains("no test specified");
    let version = folder.version_in(&[".nvmrc", ".node-version"])?;
    let inputs = vec![("node-version", version.as_deref().unwrap_or("lts/*").into())];
    Ok(Project {
        image: ("node", image_tag(version.as_deref().unwrap_or("lts"), 1)),
        actions: vec![Action { uses: "actions/setup-node@v4", inputs }],
        install,
        test: if has_tests { format!("{manager} test") } else { String::new() },
        commands: vec![manager, "node"],
        ..Project::default()
    })
}

fn node_manifest(folder: &Folder) -> Result<Value, Stop> {
    serde_json::from_str(&folder.read("package.json")?)
        .map_err(|error| Stop::Usage(format!("package.json is not valid JSON: {error}")))
}

/// The image of an old release may have a C library that is too old for Rune. So this names only
/// the first `parts` of the version, and the Debian release.
fn image_tag(version: &str, parts: usize) -> String {
    let series: Vec<_> = version.split('.').take(parts).collect();
    format!("{}-bookworm", series.join("."))
}

/// The package manager, and the lines that install it and the packages. Corepack would keep the
/// manager in the home folder, where the sandbox can't see it.
fn node_packages(folder: &Folder) -> Result<(&'static str, Vec<String>), Stop> {
    let package = node_manifest(folder)?;
    let named = package["packageManager"].as_str().unwrap_or_default();
    let (name, pinned) = named.split_once('@').unwrap_or((named, ""));
    let pinned = pinned.split('+').next().and_then(version);
    let uses = |manager: &str, lock: &str| name == manager || (name.is_empty() && folder.has(lock));
    let global = |package: &str, usual: &str| {
        format!("npm install --global --force {package}@{}", pinned.unwrap_or(usual))
    };
    if uses("pnpm", "pnpm-lock.yaml") {
        return Ok(("pnpm", vec![global("pnpm", "10"), "pnpm install".into()]));
    }
    if uses("yarn", "yarn.lock") {
        if pinned.map_or(!folder.has(".yarnrc.yml"), |version| version.starts_with("1.")) {
            return Ok((
                "yarn",
                vec![global("yarn", "1"), "yarn install --frozen-lockfile".into()],
            ));
        }
        // Yarn's own cache is in the home folder too.
        let local_cache = "yarn config set enableGlobalCache false".into();
        let install = vec![global("@yarnpkg/cli-dist", "4"), local_cache, "yarn install".into()];
        return Ok(("yarn", install));
    }
    if folder.has("package-lock.json") || folder.has("npm-shrinkwrap.json") {
        return Ok(("npm", vec!["npm ci".into()]));
    }
    if uses("bun", "bun.lock") || folder.has("bun.lockb") {
        return Err(Stop::Usage(
            "Rune has no toolchain for Bun; it knows npm, pnpm and Yarn".into(),
        ));
    }
    Ok(("npm", vec!["npm install --no-package-lock".into()]))
}

fn python(folder: &Folder) -> Result<Project, Stop> {
    let manifest: DocumentMut =
        folder.read("pyproject.toml")?.parse().map_err(|error: toml_edit::TomlError| {
            Stop::Usage(format!("pyproject.toml is not valid TOML: {}", error.message()))
        })?;
    let (python, install) = python_packages(folder, &manifest);
    let runner = if folder.has("manage.py") { "manage.py test" } else { "-m pytest" };
    let version = folder.version_in(&[".python-version"])?.unwrap_or_else(|| "3".into());
    let inputs = vec![("python-version", version.clone())];
    Ok(Project {
        image: ("python", image_tag(&version, 2)),
        actions: vec![Action { uses: "actions/setup-python@v6", inputs }],
        install,
        // -B keeps bytecode out of the patch.
        test: format!("{python} -B {runner}"),
        commands: vec![python],
        ..Project::default()
    })
}

/// The interpreter that has the packages, and the lines that install them.
fn python_packages(folder: &Folder, manifest: &DocumentMut) -> (&'static str, Vec<String>) {
    let for_tests = |table: Option<&toml_edit::Item>| {
        TEST_EXTRAS.into_iter().find(|name| table.is_some_and(|table| table.get(name).is_some()))
    };
    let project = manifest.get("project");
    let extra = for_tests(project.and_then(|project| project.get("optional-dependencies")));
    let group = for_tests(manifest.get("dependency-groups"));
    let flag = |flag: &str, name: Option<&str>| {
        name.map(|name| format!(" {flag} {name}")).unwrap_or_default()
    };
    let pip = |arguments: &str| format!("python3 -m pip install {arguments}");
    if folder.has("uv.lock") {
        let sync = format!("uv sync --locked{}{}", flag("--extra", extra), flag("--group", group));
        return (".venv/bin/python", vec![pip("uv"), sync, "uv pip install pytest".into()]);
    }
    if folder.has("poetry.lock") {
        let install = format!("poetry install{}", flag("--extras", extra));
        let pytest = "poetry run pip install pytest".into();
        // Poetry uses a .venv that it finds.
        let lines = vec![pip("poetry"), "python3 -m venv .venv".into(), install, pytest];
        return (".venv/bin/python", lines);
    }
    let mut lines = Vec::new();
    let mut wanted = String::from("pytest");
    for name in REQUIREMENTS.into_iter().filter(|name| folder.has(name)) {
        wanted += &format!(" -r {name}");
    }
    if project.is_some() || manifest.contains_key("build-system") || folder.has("setup.py") {
        wanted += &extra.map_or(" -e .".into(), |extra| format!(" -e '.[{extra}]'"));
    }
    if group.is_some() {
        lines.push(pip("'pip>=25.1'"));
    }
    lines.push(pip(&(wanted + &flag("--group", group))));
    ("python3", lines)
}

/// The wrappers (`mvnw`, `gradlew`) keep the tool in the home folder, where the sandbox can't see
/// it, so the pipeline installs the tool itself.
fn java(folder: &Folder) -> Result<Project, Stop> {
    let named = folder.version_in(&[".java-version"])?;
    let major = named.as_deref().and_then(|text| text.trim_start_matches("1.").split('.').next());
    let setup = |jdk: &str| Action {
        uses: "actions/setup-java@v5",
        inputs: vec![("distribution", "temurin".into()), ("java-version", jdk.into())],
    };
    if folder.has("pom.xml") {
        let jdk = major.unwrap_or("21");
        return Ok(Project {
            image: ("maven", format!("3-eclipse-temurin-{jdk}")),
            actions: vec![setup(jdk)],
            test: "mvn -B test".into(),
            commands: vec!["mvn"],
            downloads: true,
            ..Project::default()
        });
    }
    let wrapper = folder.read("gradle/wrapper/gradle-wrapper.properties")?;
    let url = wrapper.lines().find(|line| line.trim_start().starts_with("distributionUrl"));
    let gradle = url.and_then(|url| version(url.rsplit_once("/gradle-")?.1.split('-').next()?));
    let numbers = gradle.map(|text| text.split('.').flat_map(str::parse).collect::<Vec<u32>>());
    // Gradle runs on Java 21 from version 8.5.
    let jdk = major.unwrap_or(if numbers.is_some_and(|it| it < vec![8, 5]) { "17" } else { "21" });
    let inputs = vec![("gradle-version", gradle.unwrap_or("current").into())];
    let tag = gradle.map_or(format!("jdk{jdk}"), |gradle| format!("{gradle}-jdk{jdk}"));
    Ok(Project {
        image: ("gradle", tag),
        actions: vec![setup(jdk), Action { uses: "gradle/actions/setup-gradle@v4", inputs }],
        test: "gradle --no-daemon test".into(),
        commands: vec!["gradle"],
        downloads: true,
        needs_namespaces: true,
        ..Project::default()
    })
}
