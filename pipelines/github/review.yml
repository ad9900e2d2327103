# Reviews each pull request. Findings appear as annotations on the diff, and a severe one fails the check.
name: Review

on: pull_request

permissions:
  contents: read

jobs:
  review:
    # GitHub gives no Actions secret to a run for a fork, or to one that Dependabot started.
    # A skipped job passes as a required check, so a person must review those pull requests.
    if: >-
      github.event.pull_request.head.repo.full_name == github.repository
      && github.actor != 'dependabot[bot]'
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          # The head and not the merge commit, so that line numbers are those of the pull request.
          ref: ${{ github.event.pull_request.head.sha }}
          # The review starts at the merge base.
          fetch-depth: 0
          # The model can read the checkout, so no token may lie in it.
          persist-credentials: false

      - uses: your-org/rune@v0.2.0
        with:
          api-key: ${{ secrets.RUNE_API_KEY }}
          model: ${{ vars.RUNE_MODEL }}
          review-base: origin/${{ github.base_ref }}
          fail-on: high
          prompt: Look hardest at security and at data loss. Leave style to the linter.
          token-budget: 500000
