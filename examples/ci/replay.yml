# A workflow for a port's repository: copy it to .github/workflows/. It takes that repository to have d4r as the
# submodule tools/d4r, a recording in tests/run.d4r and the port in engine/engine.json. docs/ci.md explains it.
name: replay

on:
  push:
  pull_request:

permissions:
  contents: read

env:
  ARCHIVE: tests/run.d4r
  ENGINE: engine/engine.json

jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - name: Name the version of d4r
        id: d4r
        run: echo "commit=$(git -C tools/d4r rev-parse HEAD)" >> "$GITHUB_OUTPUT"
      - uses: actions/cache@v4
        id: cache
        with:
          path: d4r.tar
          key: d4r-ubuntu-24.04-${{ steps.d4r.outputs.commit }}
      # An artifact loses the files' modes, and a tar file keeps them.
      - name: Build d4r
        if: steps.cache.outputs.cache-hit != 'true'
        run: |
          tools/d4r/run build d4r-replay d4r-compare
          tar -cf d4r.tar -C tools/d4r/build bin lib
      - uses: actions/upload-artifact@v4
        with:
          name: d4r
          path: d4r.tar

  # The shaders' logic, on Mesa's software Vulkan. It cannot gate speed, register caps, a GPU driver's compiler, or
  # shaders that need subgroups of 32 or 64, cooperative matrices or 8-bit floats.
  no-gpu:
    needs: build
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
        with:
          lfs: true
      - uses: actions/download-artifact@v4
        with:
          name: d4r
      - name: Install d4r and lavapipe
        run: |
          mkdir d4r && tar -xf d4r.tar -C d4r
          sudo apt-get update && sudo apt-get install -y --no-install-recommends libvulkan1 mesa-vulkan-drivers
      - name: Replay
        env:
          SHARD: ${{ matrix.shard }}
          SHARDS: ${{ strategy.job-total }}
        run: >
          d4r/bin/d4r-replay "$ARCHIVE" --engine "$ENGINE" --backend cpu --device vulkan=llvmpipe
          --require-native --allow-unchecked-caps --shard "$SHARD/$SHARDS"
          --json "shard-$SHARD.json" --html "shard-$SHARD.html"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.shard }}
          path: shard-${{ matrix.shard }}.*

  # Make this one the required check: it also fails where a shard's job died and left no report.
  verdict:
    needs: no-gpu
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
          pattern: "{d4r,shard-*}"
      - name: Join the shards
        run: |
          mkdir d4r && tar -xf d4r.tar -C d4r
          d4r/bin/d4r-compare --merge shard-*.json --json report.json --junit report.xml \
            --markdown - >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report
          path: report.*

  # Only for pushes, so that a stranger's pull request never runs on your machine.
  gpu:
    needs: build
    if: github.event_name == 'push'
    runs-on: [self-hosted, linux, x64]
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          lfs: true
      - uses: actions/download-artifact@v4
        with:
          name: d4r
      - name: Replay chained, five times each, and time it
        run: |
          mkdir d4r && tar -xf d4r.tar -C d4r
          d4r/bin/d4r-replay "$ARCHIVE" --engine "$ENGINE" --require-native --chained --repeat 5 --time \
            --min-psnr 50 --timeout 10 --json gpu.json --junit gpu.xml --html gpu.html \
            --markdown - >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: gpu-report
          path: gpu.*
