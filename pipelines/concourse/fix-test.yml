# Fixes a failing test in task mode, since only a task can hand files on. The step is green only if ./test.sh passes.
# For a project that needs a compiler, copy /usr/local/bin/rune from Rune's image into the project's own.
#
# Variables: rune-image, api-key, model, repo-url

resources:
  - name: repo
    type: git
    source: {uri: ((repo-url))}

jobs:
  - name: fix
    plan:
      - get: repo
      - task: fix
        config:
          platform: linux
          image_resource: &image
            type: registry-image
            source: {repository: ((rune-image))}
          inputs:
            - name: repo
          outputs:
            - name: repo
            - name: result
          params:
            RUNE_API_KEY: ((api-key))
            RUNE_MODEL: ((model))
          run:
            path: rune
            args:
              - --prompt=./test.sh fails. Fix the code, not the test.
              - --no-stdin
              - --workspace=repo
              - --mount-rw
              - --allow-command=./test.sh
              - --verify=./test.sh
              - --max-steps=40
              # Gets response.txt, result.json and changes.patch.
              - --output-dir=result
      - task: show
        config:
          platform: linux
          image_resource: *image
          inputs:
            - name: repo
            - name: result
          run:
            path: bash
            args: [-c, cat result/response.txt result/changes.patch && git -C repo status --short]
