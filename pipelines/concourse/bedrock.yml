# Asks Claude on Bedrock with no stored AWS key: the pipeline's own identity assumes a role.
# It needs Concourse 7.14 or later, and the set-up in docs/reference/clouds.md.
#
# Variables: rune-image, role-arn, encryption-key

var_sources:
  - name: aws
    type: idtoken
    config:
      audience: [sts.amazonaws.com]
      expires_in: 1h

resource_types:
  - name: rune
    type: registry-image
    source: {repository: ((rune-image))}

resources:
  - name: claude
    type: rune
    source:
      provider: bedrock
      model: global.anthropic.claude-sonnet-4-6
      aws:
        region: us-east-1
        role_arn: ((role-arn))
      # With no API key, only this keeps the answer in a version from those who see the pipeline.
      encryption_key: ((encryption-key))

jobs:
  - name: ask
    plan:
      - put: claude
        inputs: []
        params:
          prompt: Write a haiku about green builds.
          # Each token differs from the last. In `source`, it would start a new history each time.
          identity:
            token: ((aws:token))
