# Sums up a changelog whenever it changes. A check on a quiet day fetches one page and costs no tokens.
#
# Variables: rune-image, api-key, model, changelog-url, changelog-host

resource_types:
  - name: rune
    type: registry-image
    source: {repository: ((rune-image))}

resources:
  - name: digest
    type: rune
    check_every: 30m
    source:
      api_key: ((api-key))
      model: ((model))
      prompt: Sum up the newest release in this changelog in five bullets at most. Put breaking changes first.
      watch:
        - url: ((changelog-url))
      policy:
        allowed_domains: [((changelog-host))]
        allowed_tools: [give_up]
      max_steps: 3

jobs:
  - name: announce
    plan:
      - get: digest
        trigger: true
      - task: show
        config:
          platform: linux
          image_resource:
            type: registry-image
            source: {repository: ((rune-image))}
          inputs:
            - name: digest
          run:
            path: cat
            args: [digest/response.txt]
