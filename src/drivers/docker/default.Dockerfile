# Any Debian-based image with Node 22.19 or later will do as the base.
ARG BASE=docker.io/library/node:24-trixie-slim
FROM ${BASE}

USER root
RUN packages="ca-certificates curl git openssh-server procps python3 python3-venv ripgrep rsync" \
 && if ! dpkg --status $packages > /dev/null 2>&1; then \
      apt-get update \
      && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends $packages \
      && rm -rf /var/lib/apt/lists /etc/ssh/ssh_host_*; \
    fi

# The agents have a folder and a Node of their own, which can be copied into a project's image whatever Node that has.
ARG AGENTS
RUN npm install --global --prefix /opt/tangle --no-audit --no-fund $AGENTS && rm -rf /root/.npm \
 && node=$(realpath "$(command -v node)") && install -D $node /opt/tangle/libexec/node \
 && ldd $node | awk '$3 ~ /\.\./ { print $3 }' | xargs -r cp -Lt /opt/tangle/lib \
 && for program in /opt/tangle/bin/*; do \
      if [ "$(head -c 19 $program)" = '#!/usr/bin/env node' ]; then \
        sed -i --follow-symlinks '1c #!/opt/tangle/libexec/node' $program; \
      fi; \
    done \
 && ln -sf /opt/tangle/bin/* /usr/local/bin
