# Answers a comment that starts with /rune, on an issue or a pull request, if its author may write to the repository.
name: Answer /rune

on:
  issue_comment:
    types: [created]

permissions:
  contents: read
  issues: write
  pull-requests: write

jobs:
  answer:
    # This only saves a runner. The action checks the phrase and the author itself.
    if: startsWith(github.event.comment.body, '/rune')
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          # On an issue, this is empty, which means the default branch.
          ref: ${{ github.event.issue.pull_request && format('refs/pull/{0}/head', github.event.issue.number) || '' }}
          persist-credentials: false

      - uses: your-org/rune@v0.2.0
        with:
          api-key: ${{ secrets.RUNE_API_KEY }}
          model: ${{ vars.RUNE_MODEL }}
          trigger: /rune
          prompt: Answer this question about the checkout. Name the files and lines that you rely on.
          max-steps: 30
          publish: comment
          # One answer for each question. Without a key, each answer would replace the last.
          publish-key: ${{ github.event.comment.id }}
          github-token: ${{ github.token }}
