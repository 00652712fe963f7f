ARG BASE
FROM ${BASE}

ARG DEBIAN
RUN if [ "$DEBIAN" ] && ! dpkg --status $DEBIAN > /dev/null 2>&1; then \
      apt-get update \
      && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends $DEBIAN \
      && rm -rf /var/lib/apt/lists; \
    fi

# Yarn 4 takes the place of Yarn 1.
ARG NPM
RUN if [ "$NPM" ]; then npm install --global --force --no-audit --no-fund $NPM && rm -rf /root/.npm; fi

ARG PYPI
RUN for package in $PYPI; do \
      name=${package%%=*} \
      && python3 -m venv /opt/$name \
      && /opt/$name/bin/pip install --no-cache-dir $package \
      && ln -sf /opt/$name/bin/$name /usr/local/bin || exit; \
    done
