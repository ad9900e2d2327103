//! The core's advice names flags and variables. A pipeline has only keys.

/// Those that take a value end in a space, and come before their bare forms.
const KEYS: &[(&str, &str)] = &[
    ("--allow-command ", "policy.allowed_commands: "),
    ("--allow-domain ", "policy.allowed_domains: "),
    ("--allow-tool ", "policy.allowed_tools: "),
    ("--mount-ro ", "policy.allowed_paths_ro: "),
    ("--mount-rw ", "policy.allowed_paths_rw: "),
    ("--mount-rw", "policy.mount_pwd: true"),
    ("--pass-env ", "policy.pass_env: "),
    ("pass --allow-missing ", "set policy.allow_missing: "),
    (" --allow-missing ", ", "),
    (" (policy.allow_missing)", ""),
    ("raise --max-steps", "raise `max_steps`"),
    ("raise --token-budget", "raise `token_budget`"),
    ("raise --max-cost-usd", "raise `max_cost_usd`"),
    ("raise --deadline-secs", "raise `deadline_secs`"),
    ("only --base-url", "only `base_url`"),
    ("with --model", "with `model`"),
    ("pass --model", "set `model`"),
    ("set RUNE_API_KEY", "set `source.api_key`"),
    (", or run `rune init`", ""),
];

pub(crate) fn for_pipelines(advice: &str) -> String {
    KEYS.iter().fold(advice.to_owned(), |text, (flag, key)| text.replace(flag, key))
}
