# Tests every change. On a tag vVERSION that matches Cargo.toml, it then publishes the archives and the image.
name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Install the oldest Rust that Rune supports
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal --component clippy,rustfmt
          rustup default "$version"

      # The tests try the sandbox both with namespaces and without.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0

      - run: .ci/run

  archives:
    if: github.ref_type == 'tag'
    needs: test
    strategy:
      matrix:
        include:
          - { arch: x86_64, runner: ubuntu-24.04 }
          - { arch: aarch64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Build in the Dockerfile's build image, and so against the image's C library
        run: |
          docker run --rm --volume "$PWD:/src" --workdir /src --env "SOURCE_DATE_EPOCH=$(git log -1 --format=%ct)" \
            "$(sed -n 's/^ARG BUILD_IMAGE=//p' Dockerfile)" sh -ec '
              apt-get update -q && apt-get install -qy --no-install-recommends git openssl python3 valgrind
              scripts/release --tag "$0"' "$GITHUB_REF_NAME"

      - name: Run the demo from each archive
        run: |
          for archive in target/dist/*.tar.gz; do
            tar -xzf "$archive" -C "$RUNNER_TEMP" rune
            "$RUNNER_TEMP/rune" demo
          done

      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.arch }}
          path: target/dist
          if-no-files-found: error

  # The jobs that can write compile nothing, so no dependency's build script runs beside their token.
  image:
    needs: archives
    strategy:
      matrix:
        include:
          - { arch: x86_64, runner: ubuntu-24.04 }
          - { arch: aarch64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 15
    permissions:
      contents: read
      packages: write
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - uses: actions/download-artifact@v5
        with:
          name: dist-${{ matrix.arch }}
          path: target/dist

      - name: Pack the full archive's executable, and push
        env:
          TOKEN: ${{ github.token }}
        run: |
          version=${GITHUB_REF_NAME#v}
          image=ghcr.io/${GITHUB_REPOSITORY,,}:$version-$ARCH
          mkdir "$RUNNER_TEMP/binary"
          tar -xzf "target/dist/rune-$version-$ARCH-unknown-linux-gnu.tar.gz" -C "$RUNNER_TEMP/binary" rune
          docker build --build-context "binary=$RUNNER_TEMP/binary" --tag "$image" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          docker run --rm "$image" --version
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker push "$image"

  publish:
    needs: image
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: dist-*

      - name: Join the images, and create the release
        run: |
          version=${GITHUB_REF_NAME#v}
          image=ghcr.io/${GITHUB_REPOSITORY,,}
          mv dist-*/*.tar.gz .
          cat dist-*/SHA256SUMS >SHA256SUMS
          sha256sum --check SHA256SUMS

          tags=(--tag "$image:$version") flags=(--verify-tag --generate-notes)
          if [[ $version == *-* ]]; then flags+=(--prerelease); else tags+=(--tag "$image:latest"); fi
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create "${tags[@]}" "$image:$version"-{x86_64,aarch64}
          gh release create "$GITHUB_REF_NAME" "${flags[@]}" ./*.tar.gz SHA256SUMS
