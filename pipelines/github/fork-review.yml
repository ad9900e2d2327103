# Reviews pull requests from forks too. The job with the model can only read, and the job that can write has no model,
# no key and no checkout.
name: Review, with forks

# Unlike pull_request, this event gives a fork's pull request the model's key. So add no step that runs the fork's code.
on: pull_request_target

permissions: {}

concurrency:
  group: review-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          # A review only reads the checkout, and trusts no setting in it.
          allow-unsafe-pr-checkout: true
          fetch-depth: 0
          persist-credentials: false

      - id: rune
        uses: your-org/rune@v0.2.0
        with:
          api-key: ${{ secrets.RUNE_API_KEY }}
          model: ${{ vars.RUNE_MODEL }}
          review-base: origin/${{ github.base_ref }}
          fail-on: high
          # Anybody can open a pull request, and so spend this much.
          token-budget: 300000

      - if: ${{ !cancelled() && steps.rune.outputs.output-dir != '' }}
        uses: actions/upload-artifact@v4
        with:
          name: review
          path: ${{ steps.rune.outputs.output-dir }}
          overwrite: true

  publish:
    needs: review
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions:
      # With `write` here, Rune also resolves the threads whose finding is gone.
      contents: read
      pull-requests: write
      statuses: write
    steps:
      - uses: your-org/rune@v0.2.0
        with:
          install-only: true

      - uses: actions/download-artifact@v4
        with:
          name: review
          path: review

      - run: rune publish review review
        env:
          RUNE_FORGE_TOKEN: ${{ github.token }}
