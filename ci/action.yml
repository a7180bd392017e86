name: compat
description: Verifies a project's torch and jax floors in one job, with a step summary and annotations.

inputs:
  cells:
    description: Frameworks or cell ids, separated by spaces. Default, all.
    default: ""
  matrix:
    description: The path of matrix.toml.
    default: matrix.toml
  tier:
    description: pr, nightly or manual.
    default: pr
  base:
    description: In the pr tier, only what is new since this commit fails. Empty, every failure counts.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}

runs:
  using: composite
  steps:
    - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
      with:
        enable-cache: false
    - id: sccache
      uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ runner.temp }}/compat/compat-v1/sccache
        key: compat-sccache-${{ runner.arch }}-${{ github.job }}-${{ inputs.tier }}-${{ inputs.cells }}--${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: compat-sccache-${{ runner.arch }}-${{ github.job }}-${{ inputs.tier }}-${{ inputs.cells }}--
    - id: verify
      name: Scan and verify
      shell: bash
      run: |
        read -ra cells <<<"$CELLS"
        compat() { uvx --from "$GITHUB_ACTION_PATH/.." compat "$@"; }
        git() { command git -c safe.directory="$PWD" "$@"; }
        echo "week=$(date -u +%G-W%V)" >>"$GITHUB_OUTPUT"
        base=()
        if [ "$TIER" = pr ] && [ -n "$BASE" ]; then
          if [ "$(git rev-parse --is-shallow-repository)" = true ]; then
            git fetch --quiet --no-tags --depth=100 origin -- "$(git rev-parse HEAD)" "$BASE" || true
          fi
          # The merge that GitHub makes for a pull request can be onto a later commit than the event names.
          if [ "$GITHUB_EVENT_NAME $BASE $(git rev-parse HEAD)" = "pull_request $EVENTS_BASE $GITHUB_SHA" ]; then
            BASE=HEAD^1
          fi
          if git merge-base -- "$BASE" HEAD >/dev/null; then
            base=(--base "$BASE")
            compat scan --tier pr "${base[@]}" -- "${cells[@]}" || [ $? = 3 ]
          else
            echo "::warning::The base is not in this clone, so old failures count too. Check out with fetch-depth: 0."
          fi
        fi
        compat verify --tier "$TIER" "${base[@]}" -- "${cells[@]}"
      env:
        CELLS: ${{ inputs.cells }}
        TIER: ${{ inputs.tier }}
        BASE: ${{ inputs.base }}
        EVENTS_BASE: ${{ github.event.pull_request.base.sha }}
        COMPAT_MATRIX: ${{ inputs.matrix }}
        COMPAT_CACHE_DIR: ${{ runner.temp }}/compat
        SCCACHE_CACHE_SIZE: ${{ env.SCCACHE_CACHE_SIZE || '500M' }}
    - name: Save what was compiled, once a week
      if: ${{ !cancelled() && !endsWith(steps.sccache.outputs.cache-matched-key, steps.verify.outputs.week) }}
      uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ runner.temp }}/compat/compat-v1/sccache
        key: compat-sccache-${{ runner.arch }}-${{ github.job }}-${{ inputs.tier }}-${{ inputs.cells }}--${{ steps.verify.outputs.week }}
