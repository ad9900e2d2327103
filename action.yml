name: Rune
description: Runs an AI agent on your checkout, in a sandbox that needs no privileges.
branding:
  icon: shield
  color: purple

# The descriptions of inputs that are settings are generated: see tests/manual/generated.rs.
inputs:
  # Task
  prompt:
    description: The task.
  prompt-file:
    description: A file that holds the task.
  system-prompt:
    description: "Replace the system prompt."
  append-system-prompt:
    description: "Add to the system prompt."
  workspace:
    description: "The folder to work in, which is readable. Default: `.`."
  config:
    description: A config file to read and trust, in place of the search for one.

  # Model
  api-key:
    description: "The provider's key. Pass it as a secret or a variable, since others can see a command line. Default: its usual variable."
  provider:
    description: "Who runs the model: openai, openai-responses, anthropic, gemini, openrouter, github-copilot, ollama, bedrock, vertex or azure. Default: by the key."
  model:
    description: "A model or an alias, or a comma list of fallbacks."
  base-url:
    description: "The API's address with its version, such as http://127.0.0.1:8080/v1. It needs no key."
  thinking:
    description: "How hard the model thinks: off, minimal, low, medium, high, xhigh or max."
  max-tokens:
    description: "The most tokens in one reply."
  max-retries:
    description: "How often to retry a request. Default: 5."

  # Policy. A list has an entry on each line, or commas.
  allow-command:
    description: "Commands that the model may run: a name, a path, a prefix such as \"git diff\", or \"*\"."
  allow-domain:
    description: "Hosts that the model may reach: a name, *.suffix, an address or \"*\", with an optional :port."
  allow-http:
    description: "Sites that the model may only read: github, or a toolchain's registry. github=VARIABLE adds a token that commands can use but not see."
  allow-tool:
    description: "The only tools to offer, or \"*\". Default: by the policy."
  mount-rw:
    description: "Writable paths. `.` is the workspace."
  mount-ro:
    description: "Readable paths."
  deny-path:
    description: "Paths to close, even inside the workspace."
  pass-env:
    description: "Environment variables that commands may see."
  toolchain:
    description: "Installed toolchains that commands may use: rust, node, python, go or java."
  allow-missing:
    description: "Protections that the host may lack: filesystem, network or syscalls."

  # Limits
  max-steps:
    description: "The most replies from the model."
  token-budget:
    description: "The most tokens, input and output together."
  max-cost-usd:
    description: "The most US dollars."
  deadline-secs:
    description: "The most seconds for the whole run."
  timeout-secs:
    description: "Kill any command or job after this many seconds. Unset, yours get 30, and the model's go on as jobs."

  # Gates
  output-schema:
    description: "A JSON Schema that the answer must fit, as a file or inline."
  fail-if:
    description: "Fail if this jq expression is true of the structured answer."
  fail-on-denial:
    description: "Fail if the policy refused anything. True or false."
  verify:
    description: "A command that must pass when the model is done. A review runs it on each suggestion."
  verify-rounds:
    description: "How often a failed verify sends the model back to work. Default: 3."
  verify-timeout-secs:
    description: "The most seconds for verify. Default: 600."

  # Changes
  worktree:
    description: "Work on a scratch copy, and leave the checkout alone. True or false."
  commit:
    description: "Commit what a successful run changed. True or false."
  commit-message:
    description: "The commit's message. Unset, the answer. This and `branch` imply `commit`."
  branch:
    description: "Commit to this new branch."
  conversation:
    description: "Save each step in this file, so that a later run can go on from there."

  # Review
  review-base:
    description: "The branch or commit that a review compares with."
  fail-on:
    description: "Fail on a finding of this severity or above: low, medium or high."
  exclude:
    description: "Files to name but not review, as patterns of a .gitignore."

  # The pull request
  publish:
    description: How to publish the result, as `review`, `comment` or `pr`.
  publish-key:
    description: A name that keeps this review or comment apart from others.
  trigger:
    description: The phrase with which a comment starts a run.
  github-token:
    description: The token for `publish` and `trigger`. The model and its commands never see it.

  # Installation
  version:
    description: The release to install. The default is the action's own.
  sha256:
    description: The checksum that the release's archive must have.
  install-only:
    description: If true, the step only puts `rune` on `PATH`.

outputs:
  answer:
    description: The final answer, cut at 100,000 bytes.
    value: ${{ steps.run.outputs.answer }}
  output:
    description: The structured answer, for `fromJSON`. Empty above 100,000 bytes.
    value: ${{ steps.run.outputs.output }}
  stop-reason:
    description: Why the run ended, such as `FinalAnswer`.
    value: ${{ steps.run.outputs.stop-reason }}
  exit-code:
    description: Rune's exit status.
    value: ${{ steps.run.outputs.exit-code }}
  result-file:
    description: The path of the result object.
    value: ${{ steps.run.outputs.result-file }}
  answer-file:
    description: The path of the whole answer.
    value: ${{ steps.run.outputs.answer-file }}
  patch-file:
    description: The path of the patch. Empty if nothing changed.
    value: ${{ steps.run.outputs.patch-file }}
  report-file:
    description: The path of an HTML page that shows what the step did.
    value: ${{ steps.run.outputs.report-file }}
  sarif-file:
    description: The path of a review's SARIF report.
    value: ${{ steps.run.outputs.sarif-file }}
  output-dir:
    description: The folder that holds those files, for `rune publish`.
    value: ${{ steps.run.outputs.output-dir }}
  published-url:
    description: The address of what `publish` made.
    value: ${{ steps.run.outputs.published-url }}
  skipped:
    description: True if a comment didn't meet the `trigger`. The only other output is then `exit-code`, 0.
    value: ${{ steps.run.outputs.skipped }}

# Inputs travel in variables and never in a script's text, where they would be code.
runs:
  using: composite
  steps:
    - id: install
      name: Find or install Rune
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/scripts/action/install"
      env:
        INPUT_VERSION: ${{ inputs.version }}
        INPUT_SHA256: ${{ inputs.sha256 }}

    - id: run
      name: Run Rune
      if: inputs.install-only != 'true'
      shell: bash
      # With exec, the signals of a cancelled job reach Rune itself.
      run: exec "$EXECUTABLE" action 2>&1
      env:
        EXECUTABLE: ${{ steps.install.outputs.executable }}
        INPUT_PROMPT: ${{ inputs.prompt }}
        INPUT_PROMPT_FILE: ${{ inputs.prompt-file }}
        INPUT_SYSTEM_PROMPT: ${{ inputs.system-prompt }}
        INPUT_APPEND_SYSTEM_PROMPT: ${{ inputs.append-system-prompt }}
        INPUT_WORKSPACE: ${{ inputs.workspace }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_API_KEY: ${{ inputs.api-key }}
        INPUT_PROVIDER: ${{ inputs.provider }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_BASE_URL: ${{ inputs.base-url }}
        INPUT_THINKING: ${{ inputs.thinking }}
        INPUT_MAX_TOKENS: ${{ inputs.max-tokens }}
        INPUT_MAX_RETRIES: ${{ inputs.max-retries }}
        INPUT_ALLOW_COMMAND: ${{ inputs.allow-command }}
        INPUT_ALLOW_DOMAIN: ${{ inputs.allow-domain }}
        INPUT_ALLOW_HTTP: ${{ inputs.allow-http }}
        INPUT_ALLOW_TOOL: ${{ inputs.allow-tool }}
        INPUT_MOUNT_RW: ${{ inputs.mount-rw }}
        INPUT_MOUNT_RO: ${{ inputs.mount-ro }}
        INPUT_DENY_PATH: ${{ inputs.deny-path }}
        INPUT_PASS_ENV: ${{ inputs.pass-env }}
        INPUT_TOOLCHAIN: ${{ inputs.toolchain }}
        INPUT_ALLOW_MISSING: ${{ inputs.allow-missing }}
        INPUT_MAX_STEPS: ${{ inputs.max-steps }}
        INPUT_TOKEN_BUDGET: ${{ inputs.token-budget }}
        INPUT_MAX_COST_USD: ${{ inputs.max-cost-usd }}
        INPUT_DEADLINE_SECS: ${{ inputs.deadline-secs }}
        INPUT_TIMEOUT_SECS: ${{ inputs.timeout-secs }}
        INPUT_OUTPUT_SCHEMA: ${{ inputs.output-schema }}
        INPUT_FAIL_IF: ${{ inputs.fail-if }}
        INPUT_FAIL_ON_DENIAL: ${{ inputs.fail-on-denial }}
        INPUT_VERIFY: ${{ inputs.verify }}
        INPUT_VERIFY_ROUNDS: ${{ inputs.verify-rounds }}
        INPUT_VERIFY_TIMEOUT_SECS: ${{ inputs.verify-timeout-secs }}
        INPUT_WORKTREE: ${{ inputs.worktree }}
        INPUT_COMMIT: ${{ inputs.commit }}
        INPUT_COMMIT_MESSAGE: ${{ inputs.commit-message }}
        INPUT_BRANCH: ${{ inputs.branch }}
        INPUT_CONVERSATION: ${{ inputs.conversation }}
        INPUT_REVIEW_BASE: ${{ inputs.review-base }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_EXCLUDE: ${{ inputs.exclude }}
        INPUT_PUBLISH: ${{ inputs.publish }}
        INPUT_PUBLISH_KEY: ${{ inputs.publish-key }}
        INPUT_TRIGGER: ${{ inputs.trigger }}
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
