# Makes one change in every repository of repos.csv, on four runners, and opens the pull requests.
# The file has the columns id, repo (OWNER/NAME) and test (a command). Only the second job can write.
name: Change many repositories

on: workflow_dispatch

permissions:
  contents: read

jobs:
  change:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - uses: your-org/rune@v0.2.0
        with:
          install-only: true

      - env:
          RUNE_API_KEY: ${{ secrets.RUNE_API_KEY }}
          RUNE_MODEL: ${{ vars.RUNE_MODEL }}
          RUNE_CLONE_TOKEN: ${{ secrets.READ_TOKEN }}
          SHARD: ${{ matrix.shard }}
        # Exit 1 and 3 leave results worth publishing. The next job lists the items that failed.
        run: |
          rune batch repos.csv --clone "$GITHUB_SERVER_URL/{{repo}}.git" -p 'Move to the new logging API' \
            -M --allow-command '*' --verify 'sh -c "$RUNE_ITEM_TEST"' --shard "$SHARD/4" \
            --output "$RUNNER_TEMP/out/$SHARD.jsonl" --output-dir "$RUNNER_TEMP/out" || [[ $? == [13] ]]

      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: ${{ runner.temp }}/out
          overwrite: true

  publish:
    needs: change
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - uses: your-org/rune@v0.2.0
        with:
          install-only: true

      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          merge-multiple: true
          path: ${{ runner.temp }}/out

      # The workflow's own token can't write to other repositories.
      - env:
          RUNE_FORGE_TOKEN: ${{ secrets.WRITE_TOKEN }}
        run: rune publish pr "$RUNNER_TEMP/out" --items repos.csv --repo '{{repo}}' --branch rune/logging
