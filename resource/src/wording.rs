//! The core's advice names flags and variables. A pipeline has only keys.

/// Those that take a value end in a space, and come before their bare forms.
const KEYS: [(&str, &str); 17] = [
    ("--allow-command ", "policy.allowed_commands: "),
    ("--allow-domain ", "policy.allowed_domains: "),
    ("--allow-tool ", "policy.allowed_tools: "),
    ("--mount-ro ", "policy.allowed_paths_ro: "),
    ("--mount-rw ", "policy.allowed_paths_rw: "),
    ("--mount-rw", "policy.mount_pwd: true"),
    ("--pass-env ", "policy.pass_env: "),
    ("pass --allow-missing ", "set policy.allow_missing: "),
    (" --allow-missing ", ", "),
    ("--max-steps", "`max_steps`"),
    ("--token-budget", "`token_budget`"),
    ("--max-cost-usd", "`max_cost_usd`"),
    ("--deadline-secs", "`deadline_secs`"),
    ("--base-url", "`base_url`"),
    ("--model", "`model`"),
    ("RUNE_API_KEY", "`source.api_key`"),
    (", or run `rune init`", ""),
];

pub(crate) fn for_pipelines(advice: &str) -> String {
    KEYS.iter().fold(advice.to_owned(), |text, (flag, key)| text.replace(flag, key))
}
