{% set from_fork = "github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name != github.repository" %}
{% macro setup(depth, submodules) %}
      - uses: << actions.checkout >>
        with:
          persist-credentials: false
          fetch-depth: << depth >>
{% if submodules %}
          submodules: recursive
{% if ci.checkout_token %}
          token: ${{ secrets.<< ci.checkout_token >> || github.token }}
{% endif %}
{% if checkout.unused %}
        env:
          GIT_CONFIG_COUNT: << checkout.unused | length >>
{% for name in checkout.unused %}
          GIT_CONFIG_KEY_<< loop.index0 >>: << ("submodule." ~ name ~ ".update") | text >>
          GIT_CONFIG_VALUE_<< loop.index0 >>: none
{% endfor %}
{% endif %}
{% endif %}
      - uses: << actions.uv >>
        with:
          enable-cache: false
{%- endmacro %}
{% macro runs_on() %}
{% if closed_to_forks(runner) %}
    runs-on: ${{ << from_fork >> && 'ubuntu-latest' || fromJSON('<< runner | text | replace("'", "\\u0027") | replace(" #", " \\u0023") | replace(": ", "\\u003a ") | replace("}}", "\\u007d}") >>') }}
{%- else %}
    runs-on: << (runner or "ubuntu-latest") | text >>
{%- endif %}
{% endmacro %}
{% macro pass_secrets(names) %}
{% for name in names %}
          << name >>: ${{ secrets.<< name >> }}
{% endfor %}
{% endmacro %}
{% macro cell_job(group, gpu) %}
  << group >>:
    name: ${{ matrix.id }}
    needs: [<< (["plan"] + (builds if gpu else [])) | join(", ") >>]
    if: ${{ !cancelled() && needs.plan.result == 'success' && needs.plan.outputs.<< group >> != '[]' }}
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.<< group >>) }}
    runs-on: ${{ matrix.runner }}
{% if groups[group] %}
    container:
      image: ${{ matrix.container.image || matrix.container }} # zizmor: ignore[unpinned-images] pin it in matrix.toml
      options: ${{ matrix.container.options || '--label=compat' }}
      env: ${{ matrix.container.env || fromJSON('{}') }}
      credentials:
        username: ${{ matrix.username }}
        password: ${{ secrets.<< groups[group] >> }}
{% elif has_containers %}
    container: ${{ matrix.container }} # zizmor: ignore[unpinned-images] pin it in matrix.toml
{% endif %}
    timeout-minutes: ${{ matrix.minutes }}
    steps:
      - name: Keep line ends, so that every runner sees the same source
        if: runner.os == 'Windows'
        run: git config --global core.autocrlf false
      - name: Free disk
        if: ${{ matrix.large && !matrix.container && runner.os == 'Linux' && runner.environment == 'github-hosted' }}
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /usr/local/.ghcup /opt/hostedtoolcache/CodeQL
{% if has_containers %}
      - name: Install git, without which the checkout is only an archive
        if: ${{ matrix.container }}
        run: command -v git || { apt-get update && apt-get install -y git ca-certificates; } || dnf install -y git
{% endif %}
<< setup(checkout.depth, checkout.submodules) >>
{% if ci.setup %}
      - name: Set up
        run: << ci.setup | join("\n") | script >>
{% if ci.secrets %}
        env:
<< pass_secrets(ci.secrets) >>{% endif %}
{% endif %}
      - uses: << actions.download >>
        with:
          name: compat-plan
          path: << folder >>
{% if gpu %}
      - uses: << actions.download >>
        with:
          pattern: compat-wheel-${{ matrix.wheel }}
          merge-multiple: true
          path: << folder >>/wheels
{% elif ci.sccache == "folder" %}
      - id: sccache
        uses: << actions.restore >>
        with:
          path: ${{ runner.temp }}/compat/compat-v1/sccache
          key: compat<< suffix >>-sccache-${{ matrix.label }}--${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: compat<< suffix >>-sccache-${{ matrix.label }}--
{% elif ci.sccache == "github" %}
      - uses: << actions.sccache >>
{% endif %}
      - id: verify
        name: Verify
        run: uvx --from "$COMPAT_SOURCE" compat ci run
        env:
          COMPAT_CELL: ${{ matrix.id }}
          COMPAT_CACHE_DIR: ${{ runner.temp }}/compat
{% if ci.sccache == "github" and not gpu %}
          SCCACHE_GHA_ENABLED: "true"
{% elif ci.sccache == "folder" and not gpu %}
          SCCACHE_CACHE_SIZE: << cache_size >>
{% endif %}
<< pass_secrets((ci.secrets + (() if gpu else secrets)) | unique) >>{% if ci.sccache == "folder" and not gpu %}
      - name: Save what was compiled, once a week for all branches, and after a timeout for this one
        if: >-
          always() && (steps.verify.outputs.ended == 'timeout' || steps.verify.outputs.ended
          && (github.event_name == 'push' || github.event_name == 'schedule')
          && !endsWith(steps.sccache.outputs.cache-matched-key, matrix.week))
        uses: << actions.save >>
        with:
          path: ${{ runner.temp }}/compat/compat-v1/sccache
          key: compat<< suffix >>-sccache-${{ matrix.label }}--${{ steps.verify.outputs.ended == 'timeout' && format('{0}-{1}', github.run_id, github.run_attempt) || matrix.week }}
{% endif %}
      - uses: << actions.upload >>
        if: ${{ !cancelled() }}
        with:
          name: compat-result-${{ matrix.label }}<< "-gpu" if gpu else "" >>
          path: << folder >>/results
          include-hidden-files: true
          overwrite: true
{% if gpus and not gpu %}
      - uses: << actions.upload >>
        with:
          name: compat-wheel-${{ matrix.label }}
          path: << folder >>/wheels
          include-hidden-files: true
          if-no-files-found: ignore
          overwrite: true
          retention-days: 3
{% endif %}
{% endmacro %}
# Written by `compat ci github` from matrix.toml. Change that file, not this one.
name: compat<< suffix >>

on:
  pull_request:
  merge_group:
{% if ci.branches and ci.sccache in ("folder", "github") %}
  push: # a pull request can read the caches of its base branch, and of no other
    branches: << ci.branches | text >>
{% endif %}
  schedule:
    - cron: << ci.schedule | text >>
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
  group: compat<< suffix >>-${{ github.event_name }}-${{ github.event_name == 'workflow_dispatch' && github.run_id || github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

env:
  COMPAT_SOURCE: << source | text >>
  COMPAT_MATRIX: << matrix_file | text >>

jobs:
  plan:
    name: plan
<< runs_on() >>
    timeout-minutes: 15
    outputs:
{% for group in builds + gpus %}
      << group >>: ${{ steps.plan.outputs.<< group >> }}
{% endfor %}
    steps:
<< setup(to_the_base, false) >>
      - id: plan
        name: Scan and plan
        run: uvx --from "$COMPAT_SOURCE" compat ci plan --scan --base "$COMPAT_BASE" --outputs << (builds + gpus) | join(" ") >>
        env:
          COMPAT_TIER: ${{ github.event_name == 'schedule' && 'nightly' || github.event_name == 'workflow_dispatch' && 'manual' || 'pr' }}
          COMPAT_FORK: ${{ << from_fork >> }}
          COMPAT_BASE: ${{ github.event_name == 'pull_request' && 'HEAD^1' || github.event.merge_group.base_sha || github.event.before }}
{% for name in ("framework", "version", "toolkit", "archs") %}
          COMPAT_<< name | upper >>: ${{ inputs.<< name >> }}
{% endfor %}
<< pass_secrets(ci.secrets) >>      - uses: << actions.upload >>
        with:
          name: compat-plan
          path: << folder >>/plan.json
          include-hidden-files: true
          overwrite: true

{% for group in builds %}
<< cell_job(group, false) >>
{% endfor %}
{% for group in gpus %}
<< cell_job(group, true) >>
{% endfor %}
  # The one check to require. It always runs, since GitHub counts a skipped check as passed.
  compat:
    name: compat<< suffix >>
    needs: [<< (["plan"] + builds + gpus) | join(", ") >>]
    if: always()
<< runs_on() >>
    timeout-minutes: 15
    steps:
<< setup(1, false) >>
      - uses: << actions.download >>
        with:
          name: compat-plan
          path: << folder >>
      - uses: << actions.download >>
        with:
          pattern: compat-result-*
          merge-multiple: true
          path: << folder >>/results
      - name: Merge
        run: uvx --from "$COMPAT_SOURCE" compat ci merge
      - uses: << actions.upload >>
        if: ${{ !cancelled() }}
        with:
          name: compat-report
          path: << folder >>/report.*
          include-hidden-files: true
          overwrite: true
