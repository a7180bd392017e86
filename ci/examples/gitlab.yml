# Written by `compat ci gitlab` from matrix.toml. Change that file, not this one.
workflow:
  auto_cancel:
    on_new_commit: interruptible
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_OPEN_MERGE_REQUESTS
      when: never
    - when: always

variables:
  COMPAT_FRAMEWORK: { value: "", description: "One framework (default all)" }
  COMPAT_VERSION: { value: "", description: "Its version (default the floor)" }
  COMPAT_TOOLKIT: { value: "", description: "A CUDA or ROCm version" }
  COMPAT_ARCHS: { value: "", description: "Archs, such as cpu sm_80 sm_90" }

.compat:
  stage: "test"
  interruptible: true
  variables:
    COMPAT_SOURCE: "."
    COMPAT_MATRIX: "ci/examples/matrix.toml"
    GIT_DEPTH: "100"
    GIT_SUBMODULE_STRATEGY: none
  before_script:
    - python3 -m venv .compat/tool || (apt-get update && apt-get install -y python3-venv && python3 -m venv .compat/tool)
    - .compat/tool/bin/python -m pip install --quiet -- "$COMPAT_SOURCE"

.compat-cell:
  extends: .compat
  needs: [compat-plan]
  variables:
    GIT_DEPTH: "100"
  script:
    - "echo 'whatever the runner needs first'"
    - COMPAT_CACHE_DIR="${COMPAT_CACHE_DIR:-$CI_PROJECT_DIR/.compat/cache}" .compat/tool/bin/compat ci run
  artifacts:
    name: compat-$COMPAT_LABEL-$COMPAT_VERSION-$COMPAT_TOOLKIT
    when: always
    paths: [.compat/ci/results]
    expire_in: 1 week
  cache:
    - key: compat-sccache-$COMPAT_LABEL-$COMPAT_VERSION-$COMPAT_TOOLKIT
      when: always
      paths: [.compat/cache/compat-v1/sccache]

# A job has one archive, and loses all of it to the limit on its size. So a wheel leaves through a second job, which
# takes it from the cache, or builds it again on a runner that does not share that.
.compat-build:
  extends: .compat-cell
  script:
    - mkdir -p .compat/ci/wheels && echo "$CI_PIPELINE_ID" > .compat/ci/wheels/pipeline
    - "echo 'whatever the runner needs first'"
    - COMPAT_CACHE_DIR="${COMPAT_CACHE_DIR:-$CI_PROJECT_DIR/.compat/cache}" .compat/tool/bin/compat ci run
  cache:
    - key: compat-sccache-$COMPAT_LABEL-$COMPAT_VERSION-$COMPAT_TOOLKIT
      when: always
      paths: [.compat/cache/compat-v1/sccache]
    - { key: compat-wheel-$COMPAT_LABEL, paths: [.compat/ci/wheels], policy: push }

.compat-wheel:
  extends: .compat-cell
  script:
    - if grep -sqx "$CI_PIPELINE_ID" .compat/ci/wheels/pipeline; then exit 0; fi
    - rm -rf .compat/ci/wheels
    - "echo 'whatever the runner needs first'"
    - COMPAT_CACHE_DIR="${COMPAT_CACHE_DIR:-$CI_PROJECT_DIR/.compat/cache}" .compat/tool/bin/compat ci run
  artifacts:
    paths: [.compat/ci/wheels]
    expire_in: 3 days
  cache:
    - key: compat-sccache-$COMPAT_LABEL-$COMPAT_VERSION-$COMPAT_TOOLKIT
      when: always
      paths: [.compat/cache/compat-v1/sccache]
    - { key: compat-wheel-$COMPAT_LABEL, paths: [.compat/ci/wheels], policy: pull }

compat-plan:
  extends: .compat
  needs: []
  rules:
    - if: $CI_PIPELINE_SOURCE =~ /^(schedule)$/
      variables: { COMPAT_TIER: nightly }
    - if: $CI_PIPELINE_SOURCE =~ /^(web|api|trigger)$/
      variables: { COMPAT_TIER: manual }
    - if: $CI_MERGE_REQUEST_SOURCE_PROJECT_ID && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID != $CI_PROJECT_ID
      variables: { COMPAT_FORK: "true" }
    - when: on_success
  script:
    - COMPAT_BASE="${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-${CI_MERGE_REQUEST_DIFF_BASE_SHA:-$CI_COMMIT_BEFORE_SHA}}"
    - |
      if [ -n "$CI_COMMIT_BRANCH" ] && [ "$CI_COMMIT_BRANCH" != "$CI_DEFAULT_BRANCH" ]; then
        COMPAT_BASE="refs/remotes/origin/$CI_DEFAULT_BRANCH"
        git fetch --quiet --no-tags --depth=100 origin "+refs/heads/$CI_DEFAULT_BRANCH:$COMPAT_BASE" || true
      fi
    - .compat/tool/bin/compat ci plan --scan --base "$COMPAT_BASE"
  artifacts:
    paths: [.compat/ci/plan.json]
    reports:
      codequality: .compat/ci/code-quality.json

"torch-min-linux-x86_64-cpu":
  extends: .compat-cell
  timeout: 195 minutes
  variables: {"COMPAT_CELL": "torch-min-linux-x86_64-cpu", "COMPAT_LABEL": "torch-min2.4-auto-linux-x86_64-cpu"}
  rules:
    - if: $CI_PIPELINE_SOURCE

"torch-min-linux-x86_64-sm_90":
  extends: .compat-build
  timeout: 195 minutes
  tags: ["linux-16-cores"]
  image: "registry.example.invalid/cuda:12.4.1-devel"
  variables: {"COMPAT_CELL": "torch-min-linux-x86_64-sm_90", "COMPAT_LABEL": "torch-min2.4-auto-linux-x86_64-sm_90"}
  rules:
    - { if: $CI_MERGE_REQUEST_SOURCE_PROJECT_ID && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID != $CI_PROJECT_ID, when: never }
    - if: $CI_PIPELINE_SOURCE

"torch-min-linux-x86_64-sm_90 wheel":
  extends: .compat-wheel
  timeout: 195 minutes
  needs:
    - compat-plan
    - { job: "torch-min-linux-x86_64-sm_90", optional: true }
  tags: ["linux-16-cores"]
  image: "registry.example.invalid/cuda:12.4.1-devel"
  variables: {"COMPAT_CELL": "torch-min-linux-x86_64-sm_90", "COMPAT_LABEL": "torch-min2.4-auto-linux-x86_64-sm_90"}
  rules:
    - { if: $CI_MERGE_REQUEST_SOURCE_PROJECT_ID && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID != $CI_PROJECT_ID, when: never }
    - if: $CI_PIPELINE_SOURCE

"torch-min-linux-aarch64-cpu":
  extends: .compat-cell
  timeout: 195 minutes
  tags: ["saas-linux-small-arm64"]
  variables: {"COMPAT_CELL": "torch-min-linux-aarch64-cpu", "COMPAT_LABEL": "torch-min2.4-auto-linux-aarch64-cpu"}
  rules:
    - if: $CI_PIPELINE_SOURCE

"torch-min-linux-x86_64-sm_90-gpu":
  extends: .compat-cell
  timeout: 195 minutes
  allow_failure: { exit_codes: 3 } # the last job knows whether there should have been a wheel
  needs:
    - compat-plan
    - { job: "torch-min-linux-x86_64-sm_90 wheel", optional: true }
  tags: ["self-hosted", "h100"]
  image: "registry.example.invalid/cuda:12.4.1-devel"
  variables: {"NVIDIA_VISIBLE_DEVICES": "all", "NVIDIA_DRIVER_CAPABILITIES": "compute,utility", "COMPAT_CELL": "torch-min-linux-x86_64-sm_90-gpu", "COMPAT_LABEL": "torch-min2.4-auto-linux-x86_64-sm_90"}
  rules:
    - { if: $CI_MERGE_REQUEST_SOURCE_PROJECT_ID && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID != $CI_PROJECT_ID, when: never }
    - if: $CI_PIPELINE_SOURCE

"torch-min-linux-x86_64-sm_80":
  extends: .compat-cell
  timeout: 195 minutes
  variables: {"COMPAT_CELL": "torch-min-linux-x86_64-sm_80", "COMPAT_LABEL": "torch-min2.4-auto-linux-x86_64-sm_80"}
  rules:
    - if: $CI_PIPELINE_SOURCE =~ /^(schedule|web|api|trigger)$/

"torch-latest-linux-x86_64-cpu":
  extends: .compat-cell
  timeout: 195 minutes
  variables: {"COMPAT_CELL": "torch-latest-linux-x86_64-cpu", "COMPAT_LABEL": "torch-latest-auto-linux-x86_64-cpu"}
  rules:
    - if: $CI_PIPELINE_SOURCE =~ /^(schedule)$/

"torch-latest-linux-x86_64-sm_80":
  extends: .compat-cell
  timeout: 195 minutes
  variables: {"COMPAT_CELL": "torch-latest-linux-x86_64-sm_80", "COMPAT_LABEL": "torch-latest-auto-linux-x86_64-sm_80"}
  rules:
    - if: $CI_PIPELINE_SOURCE =~ /^(schedule)$/

"torch-latest-linux-x86_64-sm_90":
  extends: .compat-build
  timeout: 195 minutes
  tags: ["linux-16-cores"]
  image: "registry.example.invalid/cuda:12.4.1-devel"
  variables: {"COMPAT_CELL": "torch-latest-linux-x86_64-sm_90", "COMPAT_LABEL": "torch-latest-auto-linux-x86_64-sm_90"}
  rules:
    - { if: $CI_MERGE_REQUEST_SOURCE_PROJECT_ID && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID != $CI_PROJECT_ID, when: never }
    - if: $CI_PIPELINE_SOURCE =~ /^(schedule)$/

"torch-latest-linux-x86_64-sm_90 wheel":
  extends: .compat-wheel
  timeout: 195 minutes
  needs:
    - compat-plan
    - { job: "torch-latest-linux-x86_64-sm_90", optional: true }
  tags: ["linux-16-cores"]
  image: "registry.example.invalid/cuda:12.4.1-devel"
  variables: {"COMPAT_CELL": "torch-latest-linux-x86_64-sm_90", "COMPAT_LABEL": "torch-latest-auto-linux-x86_64-sm_90"}
  rules:
    - { if: $CI_MERGE_REQUEST_SOURCE_PROJECT_ID && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID != $CI_PROJECT_ID, when: never }
    - if: $CI_PIPELINE_SOURCE =~ /^(schedule)$/

"torch-latest-linux-aarch64-cpu":
  extends: .compat-cell
  timeout: 195 minutes
  tags: ["saas-linux-small-arm64"]
  variables: {"COMPAT_CELL": "torch-latest-linux-aarch64-cpu", "COMPAT_LABEL": "torch-latest-auto-linux-aarch64-cpu"}
  rules:
    - if: $CI_PIPELINE_SOURCE =~ /^(schedule)$/

"torch-latest-linux-x86_64-sm_90-gpu":
  extends: .compat-cell
  timeout: 195 minutes
  allow_failure: { exit_codes: 3 } # the last job knows whether there should have been a wheel
  needs:
    - compat-plan
    - { job: "torch-latest-linux-x86_64-sm_90 wheel", optional: true }
  tags: ["self-hosted", "h100"]
  image: "registry.example.invalid/cuda:12.4.1-devel"
  variables: {"NVIDIA_VISIBLE_DEVICES": "all", "NVIDIA_DRIVER_CAPABILITIES": "compute,utility", "COMPAT_CELL": "torch-latest-linux-x86_64-sm_90-gpu", "COMPAT_LABEL": "torch-latest-auto-linux-x86_64-sm_90"}
  rules:
    - { if: $CI_MERGE_REQUEST_SOURCE_PROJECT_ID && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID != $CI_PROJECT_ID, when: never }
    - if: $CI_PIPELINE_SOURCE =~ /^(schedule)$/

# A manual run can name archs that have no job above.
other archs:
  extends: .compat-cell
  timeout: 195 minutes
  variables: { COMPAT_LABEL: other }
  rules:
    - if: $COMPAT_ARCHS != ""
  script:
    - "echo 'whatever the runner needs first'"
    - .compat/tool/bin/compat ci run --unlisted
  cache: []

# The one job to require. A cell that left no result fails it.
compat:
  extends: .compat
  needs:
    - { job: "compat-plan", optional: true }
    - { job: "other archs", optional: true }
    - { job: "torch-min-linux-x86_64-cpu", optional: true }
    - { job: "torch-min-linux-x86_64-sm_90", optional: true }
    - { job: "torch-min-linux-aarch64-cpu", optional: true }
    - { job: "torch-min-linux-x86_64-sm_90-gpu", optional: true }
    - { job: "torch-min-linux-x86_64-sm_80", optional: true }
    - { job: "torch-latest-linux-x86_64-cpu", optional: true }
    - { job: "torch-latest-linux-x86_64-sm_80", optional: true }
    - { job: "torch-latest-linux-x86_64-sm_90", optional: true }
    - { job: "torch-latest-linux-aarch64-cpu", optional: true }
    - { job: "torch-latest-linux-x86_64-sm_90-gpu", optional: true }
  rules:
    - when: always
  script:
    - .compat/tool/bin/compat ci merge
  artifacts:
    when: always
    paths: [.compat/ci/report.json, .compat/ci/report.html, .compat/ci/report.md]
    reports:
      junit: .compat/ci/report.xml
