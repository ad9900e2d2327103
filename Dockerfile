# One image for three uses: a Concourse resource type, a task image, and `docker run`.
#
# To pack a ready executable and compile nothing, replace the `binary` stage with a folder that holds `rune`:
#   docker build --build-context binary=DIR .

# Both must be of one Debian release, since the executable links to its C library.
ARG BUILD_IMAGE=rust:1.95-slim-bookworm
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
# `dev` compiles several times faster, for trying a change to the image.
ARG PROFILE=release
# With these, the build links the functions that a run uses side by side, so that it starts faster.
RUN apt-get update && apt-get install -y --no-install-recommends git openssl python3 valgrind
WORKDIR /src
COPY . .
RUN cargo install --locked --profile "$PROFILE" --path . --root /built

FROM scratch AS binary
COPY --from=build /built/bin/rune /rune

FROM ${BASE_IMAGE}
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends bash ca-certificates curl git \
 && rm -rf /var/lib/apt/lists/*
# The home is open to all, since the entrypoint and `docker run --user` can pick any user.
RUN useradd --uid 1000 --home-dir /home/rune --no-create-home rune \
 && install -d -m 1777 /home/rune /workspace \
 && mkdir -p /opt/resource \
 && for step in check in out; do ln -s /usr/local/bin/rune "/opt/resource/$step"; done
COPY --chmod=755 scripts/image/entrypoint /usr/local/bin/rune-entrypoint
COPY --chmod=755 --from=binary /rune /usr/local/bin/rune

# There is no USER: the volumes that Concourse hands to a step belong to root. Concourse passes over the
# entrypoint, which leaves root under `docker run`.
ENV HOME=/home/rune LANG=C.UTF-8
WORKDIR /workspace
ENTRYPOINT ["/usr/local/bin/rune-entrypoint"]
