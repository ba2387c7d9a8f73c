name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  release:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      attestations: write
      contents: write
      id-token: write
      packages: write
    defaults:
      run:
        shell: bash -eo pipefail -l {0}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: release
          create-args: kubernetes-helm crane
      - run: .ci/run
      - id: build
        env:
          TOKEN: ${{ github.token }}
        run: |
          export IMAGE="ghcr.io/${GITHUB_REPOSITORY,,}"
          crane auth login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          .ci/release release "$GITHUB_REF_NAME"
          printf 'image=%s\ndigest=%s\n' "$IMAGE" "$(cut -d@ -f2 release/image.txt)" >> "$GITHUB_OUTPUT"
      - uses: actions/attest-build-provenance@v3
        with:
          subject-checksums: release/SHA256SUMS
      - uses: actions/attest-build-provenance@v3
        with:
          subject-name: ${{ steps.build.outputs.image }}
          subject-digest: ${{ steps.build.outputs.digest }}
          push-to-registry: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" release/* --draft --notes-file CHANGELOG.md
