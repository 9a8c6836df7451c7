# docs/releasing.md says what to set up first. A run started by hand builds, and publishes nothing.
name: Release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yml

  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - name: Check that the tag is the crate's version
        if: github.event_name == 'push'
        run: grep -qx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - name: Check that the crate names this repository, as npm's provenance requires
        run: grep -qx "repository = \"$GITHUB_SERVER_URL/$GITHUB_REPOSITORY\"" Cargo.toml
      - name: Check that the crate builds from its own files
        run: cargo package --locked

  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-gnu, wheel: manylinux_2_17_x86_64 }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu, wheel: manylinux_2_17_aarch64 }
          - { os: macos-15-intel, target: x86_64-apple-darwin, wheel: macosx_11_0_x86_64 }
          - { os: macos-15, target: aarch64-apple-darwin, wheel: macosx_11_0_arm64 }
    runs-on: ${{ matrix.os }}
    env:
      TARGET: ${{ matrix.target }}
      BINARY: target/${{ matrix.target }}/dist/testloop
      MACOSX_DEPLOYMENT_TARGET: "11.0"
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/setup-node@v6
        with:
          node-version: "24"
      - run: rustup toolchain install stable --profile minimal
      - name: Build for glibc 2.17
        if: runner.os == 'Linux'
        run: |
          pip install cargo-zigbuild==0.24.0 ziglang==0.17.0
          cargo +stable zigbuild --locked --profile dist --target "$TARGET.2.17"
      - name: Build for macOS
        if: runner.os == 'macOS'
        run: cargo +stable build --locked --profile dist --target "$TARGET"
      - name: Pack
        run: |
          scripts/package --binary "$BINARY" --target "$TARGET" --out dist
          tar -czf "dist/testloop-$TARGET.tar.gz" README.md LICENSE-* -C "$(dirname "$BINARY")" testloop
      - name: Install the packages, and run them
        run: |
          # The tag is read from the binary, so this fails if the binary needs a newer system.
          pip install --no-index dist/*-${{ matrix.wheel }}.whl
          testloop demo
          npm install --global --offline --prefix "$RUNNER_TEMP/npm" ./dist/*.tgz
          "$RUNNER_TEMP/npm/bin/testloop" demo
      - name: Keep the launcher of one job, since all are alike
        if: matrix.target != 'x86_64-unknown-linux-gnu'
        run: rm dist/testloop-mcp-[0-9]*.tgz
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: dist/*

  # One job for each registry, so that one that fails can be run again alone.
  github:
    if: github.event_name == 'push'
    needs: [test, check, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      - run: sha256sum testloop* > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" testloop* SHA256SUMS --repo "$GITHUB_REPOSITORY" --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}

  pypi:
    needs: github
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      - run: mkdir dist && mv ./*.whl dist
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          skip-existing: true

  npm:
    needs: github
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      id-token: write
    steps:
      # Its npm is new enough for trusted publishing.
      - uses: actions/setup-node@v6
        with:
          node-version: "24"
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      - name: Publish the binaries, and then the launcher that depends on them
        run: |
          version=${GITHUB_REF_NAME#v}
          for tarball in testloop-mcp-{linux,darwin}-*.tgz "testloop-mcp-$version.tgz"; do
            name=${tarball%"-$version.tgz"}
            if [ "$(npm view "$name@$version" version 2> /dev/null)" = "$version" ]; then
              echo "$name $version is already published."
            else
              npm publish "./$tarball"
            fi
          done

  crate:
    needs: github
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v6
      - uses: rust-lang/crates-io-auth-action@v1
        id: login
      # The check job has built the crate.
      - run: cargo publish --locked --no-verify
        env:
          CARGO_REGISTRY_TOKEN: ${{ steps.login.outputs.token }}
