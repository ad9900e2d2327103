# Asks Gemini on Vertex AI with no stored key: the job's ID token is traded with Google.
# It needs the set-up in docs/reference/clouds.md. Replace the image, the project and its number.

explain:
  image:
    name: registry.example.com/rune
    entrypoint: [""]
  # The ID token lasts as long as this.
  timeout: 30m
  id_tokens:
    RUNE_IDENTITY_TOKEN:
      aud: https://iam.googleapis.com/projects/123456789/locations/global/workloadIdentityPools/ci/providers/ci
  variables:
    RUNE_PROVIDER: vertex
    RUNE_MODEL: gemini-3.5-flash
    RUNE_GOOGLE_PROJECT: my-project
    RUNE_GOOGLE_WORKLOAD_IDENTITY_PROVIDER: projects/123456789/locations/global/workloadIdentityPools/ci/providers/ci
  script:
    - rune --no-stdin -p "Explain how this repository is laid out, in five bullets."
