# Written by `compat ci github` from matrix.toml. Change that file, not this one.
name: compat

on:
  pull_request:
  merge_group:
  push: # a pull request can read the caches of its base branch, and of no other
    branches: ["main", "master"]
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
    inputs:
      framework:
        description: One framework (default all)
      version:
        description: Its version (default the floor)
      toolkit:
        description: A CUDA or ROCm version
      archs:
        description: Archs, such as "cpu sm_80 sm_90"

permissions:
  contents: read

concurrency:
  group: compat-${{ github.event_name }}-${{ github.event_name == 'workflow_dispatch' && github.run_id || github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

env:
  COMPAT_SOURCE: "."
  COMPAT_MATRIX: "ci/examples/matrix.toml"

jobs:
  plan:
    name: plan
    runs-on: "ubuntu-latest"
    timeout-minutes: 15
    outputs:
      cells: ${{ steps.plan.outputs.cells }}
      cells-with-registry_token: ${{ steps.plan.outputs.cells-with-registry_token }}
      gpu: ${{ steps.plan.outputs.gpu }}
      gpu-with-registry_token: ${{ steps.plan.outputs.gpu-with-registry_token }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          fetch-depth: 100
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          enable-cache: false
      - id: plan
        name: Scan and plan
        run: uvx --from "$COMPAT_SOURCE" compat ci plan --scan --base "$COMPAT_BASE" --outputs cells cells-with-registry_token gpu gpu-with-registry_token
        env:
          COMPAT_TIER: ${{ github.event_name == 'schedule' && 'nightly' || github.event_name == 'workflow_dispatch' && 'manual' || 'pr' }}
          COMPAT_FORK: ${{ github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name != github.repository }}
          COMPAT_BASE: ${{ github.event_name == 'pull_request' && 'HEAD^1' || github.event.merge_group.base_sha || github.event.before }}
          COMPAT_FRAMEWORK: ${{ inputs.framework }}
          COMPAT_VERSION: ${{ inputs.version }}
          COMPAT_TOOLKIT: ${{ inputs.toolkit }}
          COMPAT_ARCHS: ${{ inputs.archs }}
          UV_INDEX_PRIVATE_PASSWORD: ${{ secrets.UV_INDEX_PRIVATE_PASSWORD }}
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: compat-plan
          path: .compat/ci/plan.json
          include-hidden-files: true
          overwrite: true

  cells:
    name: ${{ matrix.id }}
    needs: [plan]
    if: ${{ !cancelled() && needs.plan.result == 'success' && needs.plan.outputs.cells != '[]' }}
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.cells) }}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }} # zizmor: ignore[unpinned-images] pin it in matrix.toml
    timeout-minutes: ${{ matrix.minutes }}
    steps:
      - name: Keep line ends, so that every runner sees the same source
        if: runner.os == 'Windows'
        run: git config --global core.autocrlf false
      - name: Free disk
        if: ${{ matrix.large && !matrix.container && runner.os == 'Linux' && runner.environment == 'github-hosted' }}
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /usr/local/.ghcup /opt/hostedtoolcache/CodeQL
      - name: Install git, without which the checkout is only an archive
        if: ${{ matrix.container }}
        run: command -v git || { apt-get update && apt-get install -y git ca-certificates; } || dnf install -y git
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          fetch-depth: 100
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          enable-cache: false
      - name: Set up
        run: "echo 'whatever the runner needs first'"
        env:
          UV_INDEX_PRIVATE_PASSWORD: ${{ secrets.UV_INDEX_PRIVATE_PASSWORD }}
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: compat-plan
          path: .compat/ci
      - id: sccache
        uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          path: ${{ runner.temp }}/compat/compat-v1/sccache
          key: compat-sccache-${{ matrix.label }}--${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: compat-sccache-${{ matrix.label }}--
      - id: verify
        name: Verify
        run: uvx --from "$COMPAT_SOURCE" compat ci run
        env:
          COMPAT_CELL: ${{ matrix.id }}
          COMPAT_CACHE_DIR: ${{ runner.temp }}/compat
          SCCACHE_CACHE_SIZE: 250M
          UV_INDEX_PRIVATE_PASSWORD: ${{ secrets.UV_INDEX_PRIVATE_PASSWORD }}
      - name: Save what was compiled, once a week for all branches, and after a timeout for this one
        if: >-
          always() && (steps.verify.outputs.ended == 'timeout' || steps.verify.outputs.ended
          && (github.event_name == 'push' || github.event_name == 'schedule')
          && !endsWith(steps.sccache.outputs.cache-matched-key, matrix.week))
        uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          path: ${{ runner.temp }}/compat/compat-v1/sccache
          key: compat-sccache-${{ matrix.label }}--${{ steps.verify.outputs.ended == 'timeout' && format('{0}-{1}', github.run_id, github.run_attempt) || matrix.week }}
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ !cancelled() }}
        with:
          name: compat-result-${{ matrix.label }}
          path: .compat/ci/results
          include-hidden-files: true
          overwrite: true
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: compat-wheel-${{ matrix.label }}
          path: .compat/ci/wheels
          include-hidden-files: true
          if-no-files-found: ignore
          overwrite: true
          retention-days: 3

  cells-with-registry_token:
    name: ${{ matrix.id }}
    needs: [plan]
    if: ${{ !cancelled() && needs.plan.result == 'success' && needs.plan.outputs.cells-with-registry_token != '[]' }}
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.cells-with-registry_token) }}
    runs-on: ${{ matrix.runner }}
    container:
      image: ${{ matrix.container.image || matrix.container }} # zizmor: ignore[unpinned-images] pin it in matrix.toml
      options: ${{ matrix.container.options || '--label=compat' }}
      env: ${{ matrix.container.env || fromJSON('{}') }}
      credentials:
        username: ${{ matrix.username }}
        password: ${{ secrets.REGISTRY_TOKEN }}
    timeout-minutes: ${{ matrix.minutes }}
    steps:
      - name: Keep line ends, so that every runner sees the same source
        if: runner.os == 'Windows'
        run: git config --global core.autocrlf false
      - name: Free disk
        if: ${{ matrix.large && !matrix.container && runner.os == 'Linux' && runner.environment == 'github-hosted' }}
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /usr/local/.ghcup /opt/hostedtoolcache/CodeQL
      - name: Install git, without which the checkout is only an archive
        if: ${{ matrix.container }}
        run: command -v git || { apt-get update && apt-get install -y git ca-certificates; } || dnf install -y git
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          fetch-depth: 100
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          enable-cache: false
      - name: Set up
        run: "echo 'whatever the runner needs first'"
        env:
          UV_INDEX_PRIVATE_PASSWORD: ${{ secrets.UV_INDEX_PRIVATE_PASSWORD }}
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: compat-plan
          path: .compat/ci
      - id: sccache
        uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          path: ${{ runner.temp }}/compat/compat-v1/sccache
          key: compat-sccache-${{ matrix.label }}--${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: compat-sccache-${{ matrix.label }}--
      - id: verify
        name: Verify
        run: uvx --from "$COMPAT_SOURCE" compat ci run
        env:
          COMPAT_CELL: ${{ matrix.id }}
          COMPAT_CACHE_DIR: ${{ runner.temp }}/compat
          SCCACHE_CACHE_SIZE: 250M
          UV_INDEX_PRIVATE_PASSWORD: ${{ secrets.UV_INDEX_PRIVATE_PASSWORD }}
      - name: Save what was compiled, once a week for all branches, and after a timeout for this one
        if: >-
          always() && (steps.verify.outputs.ended == 'timeout' || steps.verify.outputs.ended
          && (github.event_name == 'push' || github.event_name == 'schedule')
          && !endsWith(steps.sccache.outputs.cache-matched-key, matrix.week))
        uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          path: ${{ runner.temp }}/compat/compat-v1/sccache
          key: compat-sccache-${{ matrix.label }}--${{ steps.verify.outputs.ended == 'timeout' && format('{0}-{1}', github.run_id, github.run_attempt) || matrix.week }}
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ !cancelled() }}
        with:
          name: compat-result-${{ matrix.label }}
          path: .compat/ci/results
          include-hidden-files: true
          overwrite: true
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: compat-wheel-${{ matrix.label }}
          path: .compat/ci/wheels
          include-hidden-files: true
          if-no-files-found: ignore
          overwrite: true
          retention-days: 3

  gpu:
    name: ${{ matrix.id }}
    needs: [plan, cells, cells-with-registry_token]
    if: ${{ !cancelled() && needs.plan.result == 'success' && needs.plan.outputs.gpu != '[]' }}
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.gpu) }}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }} # zizmor: ignore[unpinned-images] pin it in matrix.toml
    timeout-minutes: ${{ matrix.minutes }}
    steps:
      - name: Keep line ends, so that every runner sees the same source
        if: runner.os == 'Windows'
        run: git config --global core.autocrlf false
      - name: Free disk
        if: ${{ matrix.large && !matrix.container && runner.os == 'Linux' && runner.environment == 'github-hosted' }}
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /usr/local/.ghcup /opt/hostedtoolcache/CodeQL
      - name: Install git, without which the checkout is only an archive
        if: ${{ matrix.container }}
        run: command -v git || { apt-get update && apt-get install -y git ca-certificates; } || dnf install -y git
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          fetch-depth: 100
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          enable-cache: false
      - name: Set up
        run: "echo 'whatever the runner needs first'"
        env:
          UV_INDEX_PRIVATE_PASSWORD: ${{ secrets.UV_INDEX_PRIVATE_PASSWORD }}
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: compat-plan
          path: .compat/ci
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: compat-wheel-${{ matrix.wheel }}
          merge-multiple: true
          path: .compat/ci/wheels
      - id: verify
        name: Verify
        run: uvx --from "$COMPAT_SOURCE" compat ci run
        env:
          COMPAT_CELL: ${{ matrix.id }}
          COMPAT_CACHE_DIR: ${{ runner.temp }}/compat
          UV_INDEX_PRIVATE_PASSWORD: ${{ secrets.UV_INDEX_PRIVATE_PASSWORD }}
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ !cancelled() }}
        with:
          name: compat-result-${{ matrix.label }}-gpu
          path: .compat/ci/results
          include-hidden-files: true
          overwrite: true

  gpu-with-registry_token:
    name: ${{ matrix.id }}
    needs: [plan, cells, cells-with-registry_token]
    if: ${{ !cancelled() && needs.plan.result == 'success' && needs.plan.outputs.gpu-with-registry_token != '[]' }}
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.gpu-with-registry_token) }}
    runs-on: ${{ matrix.runner }}
    container:
      image: ${{ matrix.container.image || matrix.container }} # zizmor: ignore[unpinned-images] pin it in matrix.toml
      options: ${{ matrix.container.options || '--label=compat' }}
      env: ${{ matrix.container.env || fromJSON('{}') }}
      credentials:
        username: ${{ matrix.username }}
        password: ${{ secrets.REGISTRY_TOKEN }}
    timeout-minutes: ${{ matrix.minutes }}
    steps:
      - name: Keep line ends, so that every runner sees the same source
        if: runner.os == 'Windows'
        run: git config --global core.autocrlf false
      - name: Free disk
        if: ${{ matrix.large && !matrix.container && runner.os == 'Linux' && runner.environment == 'github-hosted' }}
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /usr/local/.ghcup /opt/hostedtoolcache/CodeQL
      - name: Install git, without which the checkout is only an archive
        if: ${{ matrix.container }}
        run: command -v git || { apt-get update && apt-get install -y git ca-certificates; } || dnf install -y git
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          fetch-depth: 100
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          enable-cache: false
      - name: Set up
        run: "echo 'whatever the runner needs first'"
        env:
          UV_INDEX_PRIVATE_PASSWORD: ${{ secrets.UV_INDEX_PRIVATE_PASSWORD }}
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: compat-plan
          path: .compat/ci
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: compat-wheel-${{ matrix.wheel }}
          merge-multiple: true
          path: .compat/ci/wheels
      - id: verify
        name: Verify
        run: uvx --from "$COMPAT_SOURCE" compat ci run
        env:
          COMPAT_CELL: ${{ matrix.id }}
          COMPAT_CACHE_DIR: ${{ runner.temp }}/compat
          UV_INDEX_PRIVATE_PASSWORD: ${{ secrets.UV_INDEX_PRIVATE_PASSWORD }}
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ !cancelled() }}
        with:
          name: compat-result-${{ matrix.label }}-gpu
          path: .compat/ci/results
          include-hidden-files: true
          overwrite: true

  # The one check to require. It always runs, since GitHub counts a skipped check as passed.
  compat:
    name: compat
    needs: [plan, cells, cells-with-registry_token, gpu, gpu-with-registry_token]
    if: always()
    runs-on: "ubuntu-latest"
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          fetch-depth: 1
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          enable-cache: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: compat-plan
          path: .compat/ci
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: compat-result-*
          merge-multiple: true
          path: .compat/ci/results
      - name: Merge
        run: uvx --from "$COMPAT_SOURCE" compat ci merge
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ !cancelled() }}
        with:
          name: compat-report
          path: .compat/ci/report.*
          include-hidden-files: true
          overwrite: true
