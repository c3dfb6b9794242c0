# Tests each push on Linux and macOS. For a tag, it also attaches the packages to a release.
name: Test and release

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95.0
      - run: make test
      - if: github.ref_type == 'tag' && runner.os == 'Linux'
        run: |
          python3 -m venv "$RUNNER_TEMP/zig"
          "$RUNNER_TEMP/zig/bin/pip" install -r share/packaging/requirements.txt
          echo "$RUNNER_TEMP/zig/bin" >>"$GITHUB_PATH"
      - if: github.ref_type == 'tag'
        run: make dist
      - if: github.ref_type == 'tag'
        uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: |
            target/oc-*.tar.gz
            target/oc_*.deb

  release:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: packages
          merge-multiple: true
      - name: Pack the source, and fill in the Homebrew formula
        run: |
          source=oc-${GITHUB_REF_NAME#v}.tar.gz
          home=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY
          git archive --prefix=oc/ -o "packages/$source" HEAD
          sum=$(sha256sum "packages/$source" | cut -d ' ' -f 1)
          sed -e 1d -e "s|@HOMEPAGE@|$home|" -e "s|@SHA256@|$sum|" \
            -e "s|@URL@|$home/releases/download/$GITHUB_REF_NAME/$source|" \
            share/packaging/oc.rb >packages/oc.rb
      - run: gh release create "$GITHUB_REF_NAME" --generate-notes packages/*
        env:
          GH_TOKEN: ${{ github.token }}
