# Runs one prompt over items.jsonl on four runners, and joins their results.
name: Sharded batch

on: workflow_dispatch

permissions:
  contents: read

jobs:
  shard:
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
          SHARD: ${{ matrix.shard }}
        run: |
          rune batch items.jsonl -p 'Label this report as bug, question or request: {{text}}' \
            --shard "$SHARD/4" --jobs 16 --token-budget 2000000 --output "$RUNNER_TEMP/shards/$SHARD.jsonl"

      # Also after a failure, since the other items' results were paid for.
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: ${{ runner.temp }}/shards
          overwrite: true

  merge:
    needs: shard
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
          path: ${{ runner.temp }}/shards

      - run: rune batch merge "$RUNNER_TEMP"/shards/*.jsonl --items items.jsonl --output "$RUNNER_TEMP/results.jsonl"

      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: results
          path: ${{ runner.temp }}/results.jsonl
          overwrite: true
