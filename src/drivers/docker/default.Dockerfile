# Any Debian-based image with Node 22.19 or later will do as the base.
ARG BASE=docker.io/library/node:24-bookworm-slim
FROM ${BASE}

USER root
RUN packages="ca-certificates curl git procps python3 python3-venv ripgrep" \
 && if ! dpkg --status $packages > /dev/null 2>&1; then \
      apt-get update \
      && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends $packages \
      && rm -rf /var/lib/apt/lists; \
    fi

ARG AGENTS
RUN npm install --global --no-audit --no-fund $AGENTS && rm -rf /root/.npm
