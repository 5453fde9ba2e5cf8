name: ci

on:
  push:
    branches: [main]
    tags: ['v*']
  pull_request:

permissions:
  contents: read

env:
  # A release then holds the makers' own builds of Node, Helm and kustomize.
  HELMQ_INSTALLER: download

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    # .ci/run installs Debian's packages, and its tests make namespaces and mounts.
    container:
      image: node:20-bookworm
      options: --privileged
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run

  build:
    if: github.ref_type == 'tag'
    needs: check
    strategy:
      matrix:
        include:
          - { arch: amd64, runner: ubuntu-24.04 }
          - { arch: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - name: Check that the tag is the package's version
        run: test "$GITHUB_REF_NAME" = "v$(node -p 'require("./package.json").version')"
      - run: npm run dist
      - name: Build the image, and see that it starts
        run: |
          image="helmq:${GITHUB_REF_NAME#v}"
          docker build --build-arg "TARGETARCH=$ARCH" --tag "$image" .
          docker run --rm --read-only --cap-drop ALL --network none "$image" --version
          docker save "$image" | gzip > "build/helmq-image-$ARCH.tar.gz"
      - name: Package the chart
        if: matrix.arch == 'amd64'
        run: node scripts/with-tools.js helm package infra/chart --destination build
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: build

  release:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: build
          merge-multiple: true
      - name: Draft a release with the archives, the images and the chart
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" build/* --draft --verify-tag --repo "$GITHUB_REPOSITORY"
