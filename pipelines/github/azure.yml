# Reviews each pull request with a model on Azure, and no stored key: the job's identity is traded with Entra.
# It needs the set-up in docs/reference/clouds.md.
name: Review on Azure

on: pull_request

permissions:
  contents: read
  id-token: write

jobs:
  review:
    # GitHub gives no identity token to a run for a fork.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0
          persist-credentials: false

      - uses: your-org/rune@v0.2.0
        env:
          AZURE_TENANT_ID: ${{ vars.AZURE_TENANT_ID }}
          AZURE_CLIENT_ID: ${{ vars.AZURE_CLIENT_ID }}
          RUNE_AZURE_RESOURCE: ${{ vars.AZURE_RESOURCE }}
        with:
          provider: azure
          model: gpt-5.4
          review-base: origin/${{ github.base_ref }}
          fail-on: high
          max-cost-usd: 2
