//! A row for each setting that has a flag, an Action input, an alias, a range, or a rule for a
//! workspace's own file. Every field of `Config` is a key and a variable without one.
//! After a change here, `tests/manual/generated.rs` says how to bring the manual up to date.

use super::key::Takes::{Entry, Fixed, Nothing, OnOrKey, Optional, Path, Text, Value, Words};
use super::key::{Key, KeyGroup};
use super::trust::Kind::{Commands, Domains, Exact, ReadPaths, Tools, WritePaths};
use super::trust::Rule::{
    Additions, Any, Ceiling, Grants, Http, Inside, Mode, Only, OptionalCeiling,
};

const YEAR: u64 = 365 * 24 * 3600;
const MIB: u64 = 1 << 20;

pub(super) const GROUPS: &[(KeyGroup, &[Key])] = &[
    (KeyGroup::Review, REVIEW),
    (KeyGroup::Output, OUTPUT),
    (KeyGroup::Policy, POLICY),
    (KeyGroup::Gates, GATES),
    (KeyGroup::Changes, CHANGES),
    (KeyGroup::Limits, LIMITS),
    (KeyGroup::Model, MODEL),
    (KeyGroup::Instructions, INSTRUCTIONS),
    (KeyGroup::Records, RECORDS),
];

#[rustfmt::skip]
const OUTPUT: &[Key] = &[
    Key::new("json_output").aliases(&["json"])
        .flag("json", Nothing, "Print the result as one JSON object"),
    Key::new("jsonl")
        .flag("jsonl", Nothing, "Print each event as a line of JSON, and the result last"),
    Key::new("report")
        .flag("report", Value("FILE"), "Write an HTML page that shows what was done"),
    Key::new("log_level").always(Any).flag("log-level", Value("LEVEL"),
        "Rune's own diagnostics: trace, debug, info, warn or error. RUST_LOG wins \
        [default: error]"),
];

#[rustfmt::skip]
const POLICY: &[Key] = &[
    Key::new("policy.allowed_commands").ungated(Grants(Commands))
        .flag("allow-command", Entry("COMMAND"),
        "Commands that the model may run: a name, a path, a prefix such as \"git diff\", or \
        \"*\"").input(),
    Key::new("policy.allowed_domains").ungated(Grants(Domains)).flag("allow-domain", Words("HOST"),
        "Hosts that the model may reach: a name, *.suffix, an address or \"*\", with an \
        optional :port").input(),
    Key::new("policy.http").ungated(Http).flag("allow-http", Words("PRESET"),
        "Sites that the model may only read: github, or a toolchain's registry. github=VARIABLE \
        adds a token that commands can use but not see").input(),
    Key::new("policy.allowed_tools").ungated(Grants(Tools)).flag("allow-tool", Words("TOOL"),
        "The only tools to offer, or \"*\" [default: by the policy]").input(),
    Key::new("policy.allowed_paths_rw").ungated(Grants(WritePaths))
        .flag("mount-rw", Path, "Make a path writable [default: the workspace]").short('M').input(),
    Key::new("policy.allowed_paths_ro").ungated(Grants(ReadPaths)).flag("mount-ro", Path,
        "Make a path read-only [default: the workspace]").short('m').input(),
    Key::new("policy.mount_home").flag("mount-home", Optional("DIR", "."),
        "Use a folder as the commands' writable HOME [default: the workspace]").short('H'),
    Key::new("policy.mount_pwd").ungated(Only(false))
        .flag("mount-pwd", Nothing, "Make the workspace writable, as a bare -M does"),
    Key::new("policy.denied_paths").ungated(Any)
        .flag("deny-path", Entry("PATH"), "Paths to close, even inside the workspace").input(),
    Key::new("policy.pass_env").aliases(&["pass_env"]).ungated(Grants(Exact))
        .flag("pass-env", Words("NAME"), "Environment variables that commands may see").input(),
    Key::new("policy.toolchains").aliases(&["toolchain", "toolchains", "policy.toolchain"])
        .ungated(Grants(Exact)).flag("toolchain", Words("NAME"),
        "Installed toolchains that commands may use: rust, node, python, go or java").input(),
    Key::new("policy.allow_missing").aliases(&["allow_missing"]).always(Grants(Exact))
        .flag("allow-missing", Words("PROTECTION"),
        "Protections that the host may lack: filesystem, network or syscalls").input(),
    Key::new("timeout_secs").ungated(Ceiling).range(1, YEAR).flag("timeout-secs", Value("N"),
        "Kill any command or job after this many seconds. Unset, yours get 30, and the model's go \
        on as jobs").input(),
    Key::new("policy.mode").ungated(Mode)
        .flag("unrestricted", Fixed("unrestricted"), "Turn the policy and the sandbox off"),
    Key::new("yes").always(Only(false))
        .flag("yes", Nothing, "Answer questions with yes. This never widens a list").short('y'),
    Key::new("policy.allowed_files_rw").ungated(Grants(WritePaths)),
    Key::new("policy.allowed_files_ro").ungated(Grants(ReadPaths)),
    Key::new("policy.allowed_syscalls").ungated(Grants(Exact)),
    Key::new("policy.max_memory_mb").ungated(OptionalCeiling),
    Key::new("policy.max_pids").ungated(OptionalCeiling),
    Key::new("policy.max_tmp_mb").ungated(OptionalCeiling),
    Key::new("policy.fetch_max_size_kb").ungated(Ceiling).range(1, 16 * 1024),
    Key::new("force_builtin_tools").ungated(Any),
    Key::new("workspace").input(),
];

#[rustfmt::skip]
const GATES: &[Key] = &[
    Key::new("output_schema").flag("output-schema", Value("FILE"),
        "A JSON Schema that the answer must fit, as a file or inline").input(),
    Key::new("fail_if").in_review().flag("fail-if", Text("JQ"),
        "Fail if this jq expression is true of the structured answer").input(),
    Key::new("fail_on_denial").in_review().always(Only(true))
        .flag("fail-on-denial", Nothing, "Fail if the policy refused anything").input(),
    Key::new("verify").in_review().flag("verify", Value("COMMAND"),
        "A command that must pass when the model is done. A review runs it on each \
        suggestion").input(),
    Key::new("verify_rounds").always(Ceiling).flag("verify-rounds", Value("N"),
        "How often a failed verify sends the model back to work [default: 3]").input(),
    Key::new("verify_timeout_secs").in_review().always(Ceiling).range(1, YEAR)
        .flag("verify-timeout-secs", Value("N"),
        "The most seconds for verify [default: 600]").input(),
];

#[rustfmt::skip]
const CHANGES: &[Key] = &[
    Key::new("patch")
        .flag("patch", Value("FILE"), "Write what the run changed to this file, for `git apply`"),
    Key::new("output_dir").in_review().flag("output-dir", Value("DIR"),
        "Write response.txt, result.json and changes.patch in this folder"),
    Key::new("worktree")
        .flag("worktree", Nothing, "Work on a scratch copy, and leave the checkout alone").input(),
    Key::new("commit").flag("commit", OnOrKey("MESSAGE", "commit_message"),
        "If the run succeeds, commit what it changed [default message: the answer]").input(),
    Key::new("commit_message").input_named("commit-message"),
    Key::new("branch").flag("branch", Value("NAME"), "Commit to this new branch").input(),
    Key::new("conversation").flag("conversation", Value("FILE"),
        "Save each step in this file, so that a later run can go on from there").input(),
];

#[rustfmt::skip]
const LIMITS: &[Key] = &[
    Key::new("max_steps").always(OptionalCeiling)
        .flag("max-steps", Value("N"), "The most replies from the model").input(),
    Key::new("token_budget").always(OptionalCeiling)
        .flag("token-budget", Value("N"), "The most tokens, input and output together").input(),
    Key::new("max_cost_usd").always(OptionalCeiling).flag("max-cost-usd", Value("USD"),
        "The most US dollars").input(),
    Key::new("deadline_secs").always(OptionalCeiling).range(0, YEAR)
        .flag("deadline-secs", Value("N"), "The most seconds for the whole run").input(),
];

#[rustfmt::skip]
const MODEL: &[Key] = &[
    Key::new("provider").flag("provider", Value("NAME"),
        "Who runs the model: openai, openai-responses, anthropic, gemini, openrouter, \
        github-copilot, ollama, bedrock, vertex or azure [default: by the key]").input(),
    Key::new("model").ungated(Any)
        .flag("model", Value("NAME"), "A model or an alias, or a comma list of fallbacks").input(),
    Key::new("api_key").flag("api-key", Value("KEY"),
        "The provider's key. Pass it as a secret or a variable, since others can see a command \
        line [default: its usual variable]").input(),
    Key::new("base_url").flag("base-url", Value("URL"),
        "The API's address with its version, such as http://127.0.0.1:8080/v1. It needs no \
        key").input(),
    Key::new("thinking").ungated(Any).flag("thinking", Value("LEVEL"),
        "How hard the model thinks: off, minimal, low, medium, high, xhigh or max").input(),
    Key::new("max_tokens").ungated(OptionalCeiling).range(1, 100_000_000)
        .flag("max-tokens", Value("N"), "The most tokens in one reply").input(),
    Key::new("service_tier").flag("service-tier", Value("TIER"),
        "standard, or flex for half the price and slower replies [default: standard]"),
    // Less patience with a model hands the run to the next one of its chain.
    Key::new("max_retries").ungated(Ceiling)
        .flag("max-retries", Value("N"), "How often to retry a request [default: 5]").input(),
    Key::new("idle_timeout_secs").ungated(Ceiling).range(1, YEAR)
        .flag("idle-timeout-secs", Value("N"),
        "Give up on a reply that stalls for this many seconds [default: 300]"),
    Key::new("openrouter_zdr").always(Only(true))
        .flag("openrouter-zdr", Nothing, "Use only OpenRouter's zero-retention endpoints"),
    Key::new("models").ungated(Any),
];

#[rustfmt::skip]
const INSTRUCTIONS: &[Key] = &[
    Key::new("system_prompt").ungated(Any)
        .flag("system-prompt", Text("TEXT"), "Replace the system prompt").input(),
    Key::new("append_system_prompt").ungated(Any)
        .flag("append-system-prompt", Text("TEXT"), "Add to the system prompt").input(),
    Key::new("no_agents_md").ungated(Any)
        .flag("no-agents-md", Nothing, "Leave AGENTS.md files out of the system prompt"),
    Key::new("preload_skills").variable("RUNE_SKILLS").ungated(Additions)
        .flag("skills", Words("NAME"), "Skills to load for every turn"),
    Key::new("skills_dir").ungated(Inside).flag("skills-dir", Value("DIR"),
        "The first folder to search for skills, from the workspace [default: skills]"),
    Key::new("agents_file").ungated(Any),
    Key::new("skills").ungated(Inside),
    Key::new("agents").ungated(Additions),
    Key::new("context_window").ungated(Ceiling).range(256, 100_000_000),
    Key::new("compact_threshold").aliases(&["auto_compact_ratio"]).ungated(Any),
    Key::new("compact_keep_last").ungated(Any),
    Key::new("max_line_bytes").ungated(Any).range(1, 16 * MIB),
    Key::new("max_tool_output_bytes").ungated(Ceiling).range(100, 16 * MIB),
];

#[rustfmt::skip]
const RECORDS: &[Key] = &[
    Key::new("trace").flag("trace", Optional("DIR", "true"),
        "Write a trace of the run in this folder [default: .rune/traces]"),
    Key::new("record").flag("record", Value("FILE"), "Save the model's replies in this file"),
    Key::new("replay").flag("replay", Value("FILE"),
        "Take the model's replies from this recording. Tools still run"),
];

#[rustfmt::skip]
const REVIEW: &[Key] = &[
    Key::new("review.base").input_named("review-base")
        .flag("base", Value("REF"), "The branch or commit that a review compares with"),
    Key::new("review.fail_on").flag("fail-on", Value("SEVERITY"),
        "Fail on a finding of this severity or above: low, medium or high").input(),
    Key::new("review.sarif").flag("sarif", Value("FILE"), "Write the findings as SARIF"),
    Key::new("review.junit").flag("junit", Value("FILE"), "Write the findings as JUnit XML"),
    Key::new("review.code_quality").flag("code-quality", Value("FILE"),
        "Write the findings as GitLab's code quality report"),
    Key::new("review.exclude").flag("exclude", Entry("GLOB"),
        "Files to name but not review, as patterns of a .gitignore").input(),
];
