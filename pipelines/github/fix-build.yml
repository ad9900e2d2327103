# When the tests fail, lets the model mend them and opens a pull request.
# The job that runs the model can't push, and the job that can push runs nothing from the patch.
#
# It needs "Allow GitHub Actions to create and approve pull requests", which is off by default:
# see Settings > Actions > General > Workflow permissions, in the repository and its organisation.
name: Fix a failing build

on:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    outputs:
      fixed: ${{ steps.rune.outcome == 'success' && steps.rune.outputs.patch-file != '' }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - id: test
        run: python3 -m unittest

      - id: rune
        if: failure() && steps.test.outcome == 'failure'
        uses: your-org/rune@v0.2.0
        with:
          api-key: ${{ secrets.RUNE_API_KEY }}
          model: ${{ vars.RUNE_MODEL }}
          prompt: "`python3 -m unittest` fails. Find the cause and mend it. Don't weaken a test."
          mount-rw: .
          worktree: true
          allow-command: |
            python3
            git diff
            git log
          verify: python3 -m unittest
          max-steps: 40
          deadline-secs: 900

      - if: failure() && steps.rune.outputs.patch-file != ''
        uses: actions/upload-artifact@v4
        with:
          name: fix
          path: ${{ steps.rune.outputs.output-dir }}

  propose:
    needs: test
    if: failure() && needs.test.outputs.fixed == 'true'
    runs-on: ubuntu-latest
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: your-org/rune@v0.2.0
        with:
          install-only: true

      - uses: actions/download-artifact@v4
        with:
          name: fix
          path: fix

      - run: rune publish pr fix --branch rune/fix-tests --title 'Fix the failing tests' --draft
        env:
          RUNE_FORGE_TOKEN: ${{ github.token }}
