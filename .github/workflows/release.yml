name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - name: Check that the tag is the package's version
        run: test "$GITHUB_REF_NAME" = "v$(node -p 'require("./package.json").version')"
      - run: node scripts/build.mjs --release --download-url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download"
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: dist/release
          compression-level: 0
          if-no-files-found: error

  # Five of the six are cross-compiled, so each must run on its own platform before any is published.
  try:
    needs: build
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    env:
      TRY: |
        TANGLE_DOWNLOAD_URL="file://$PWD" TANGLE_INSTALL_DIR=bin sh install.sh
        box=$(bin/tangle sandbox create --runtime host)
        bin/tangle exec "$box" -- git --version
        bin/tangle engine stop --force
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
      - name: Install it and run a command in a sandbox
        run: sh -ec "$TRY"
      - name: The same on musl
        if: runner.os == 'Linux'
        run: docker run --rm --volume "$PWD:/release" --workdir /release alpine:3 sh -ec "apk add curl git libstdc++; $TRY"

  publish:
    needs: try
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
      - run: gh release create "$GITHUB_REF_NAME" ./* --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
