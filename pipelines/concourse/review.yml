# Reviews each commit with a put. A later step reads the answer, and a blocking finding fails the build.
#
# Variables: rune-image, api-key, model, repo-url

resource_types:
  - name: rune
    type: registry-image
    source: {repository: ((rune-image))}

resources:
  - name: repo
    type: git
    source: {uri: ((repo-url))}

  - name: review
    type: rune
    source:
      api_key: ((api-key))
      model: ((model))
      max_steps: 40
      deadline_secs: 600

jobs:
  - name: review
    plan:
      - get: repo
        trigger: true
      - put: review
        inputs: detect
        params:
          # This value is what makes Concourse mount the input.
          workspace: repo
          pre_commands:
            - git show --stat --patch HEAD
          prompt: Review this commit for build $BUILD_NAME of $BUILD_JOB_NAME. Read the code around it as you need to.
          output_schema:
            type: object
            required: [blocking, summary]
            additionalProperties: false
            properties:
              blocking: {type: boolean}
              summary: {type: string}
        # The gate is on the get, so that a failing review is still kept as a version.
        get_params:
          fail_if: .blocking
      - task: show
        config:
          platform: linux
          image_resource:
            type: registry-image
            source: {repository: ((rune-image))}
          inputs:
            - name: review
          run:
            path: cat
            args: [review/output.json]
