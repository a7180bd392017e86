{% set from_fork = "$CI_MERGE_REQUEST_SOURCE_PROJECT_ID && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID != $CI_PROJECT_ID" %}
{% set plan = "compat-plan" ~ suffix %}
{% set others = "other archs" ~ suffix %}
{% macro route(tags, image) %}
{% if tags %}
  tags: << tags | text >>
{% endif %}
{% if image %}
  image: << image | text >>
{% endif %}
{% endmacro %}
{% macro set_up() %}
{% for line in ci.setup %}
    - << line | script >>
{% endfor %}
{% endmacro %}
{% macro verify() %}
<< set_up() >>    - COMPAT_CACHE_DIR="${COMPAT_CACHE_DIR:-$CI_PROJECT_DIR/.compat/cache}" .compat/tool/bin/compat ci run
{% endmacro %}
{% macro rules(tags=none) %}
  rules:
{% if fit.is_for_branches %}
    - { if: $CI_PIPELINE_SOURCE == "merge_request_event", when: never }
{% endif %}
{% if closed_to_forks(tags) %}
    - { if: << from_fork >>, when: never }
{% endif %}
{% endmacro %}
{% macro compiled() %}
{% if ci.sccache == "folder" %}
    - key: compat<< suffix >>-sccache-$COMPAT_LABEL-$COMPAT_VERSION-$COMPAT_TOOLKIT
      when: always
      paths: [.compat/cache/compat-v1/sccache]
{% endif %}
{% endmacro %}
{% macro cell_job(job, name, template, needs) %}
<< name | text >>:
  extends: << template >><< suffix >>
  timeout: << minutes(job.cell) >> minutes
{% if job.cell.gpu_job %}
  allow_failure: { exit_codes: 3 } # the last job knows whether there should have been a wheel
{% endif %}
{% if needs %}
  needs:
    - << plan >>
{% for other in needs %}
    - { job: << other | text >>, optional: true }
{% endfor %}
{% endif %}
<< route(job.tags, job.cell.settings.container) >>  variables: << job.variables | text >>
<< rules(job.tags) >>    - if: << condition(job.tiers) >>
{% endmacro %}
# Written by `compat ci gitlab` from matrix.toml. Change that file, not this one.
{% if fit.is_main %}
workflow:
  auto_cancel:
    on_new_commit: interruptible
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_OPEN_MERGE_REQUESTS
      when: never
    - when: always

{% endif %}
variables:
  COMPAT_FRAMEWORK: { value: "", description: "One framework (default all)" }
  COMPAT_VERSION: { value: "", description: "Its version (default the floor)" }
  COMPAT_TOOLKIT: { value: "", description: "A CUDA or ROCm version" }
  COMPAT_ARCHS: { value: "", description: "Archs, such as cpu sm_80 sm_90" }

.compat<< suffix >>:
  stage: << fit.stage | text >>
  interruptible: true
  variables:
    COMPAT_SOURCE: << source | text >>
    COMPAT_MATRIX: << matrix_file | text >>
    GIT_DEPTH: "<< to_the_base >>"
    GIT_SUBMODULE_STRATEGY: none
  before_script:
    - python3 -m venv .compat/tool || (apt-get update && apt-get install -y python3-venv && python3 -m venv .compat/tool)
    - .compat/tool/bin/python -m pip install --quiet -- "$COMPAT_SOURCE"

.compat-cell<< suffix >>:
  extends: .compat<< suffix >>
  needs: [<< plan >>]
  variables:
    GIT_DEPTH: "<< checkout.depth >>"
{% if checkout.submodules %}
    GIT_SUBMODULE_STRATEGY: recursive
{% if checkout.unused %}
    GIT_SUBMODULE_PATHS: << checkout.submodules | join(" ") | text >>
{% endif %}
{% endif %}
  script:
<< verify() >>  artifacts:
    name: compat-$COMPAT_LABEL-$COMPAT_VERSION-$COMPAT_TOOLKIT
    when: always
    paths: [<< folder >>/results]
    expire_in: 1 week
{% if ci.sccache == "folder" %}
  cache:
<< compiled() >>{% endif %}

{% if jobs | selectattr("gives_a_wheel") | list %}
# A job has one archive, and loses all of it to the limit on its size. So a wheel leaves through a second job, which
# takes it from the cache, or builds it again on a runner that does not share that.
.compat-build<< suffix >>:
  extends: .compat-cell<< suffix >>
  script:
    - mkdir -p << folder >>/wheels && echo "$CI_PIPELINE_ID" > << folder >>/wheels/pipeline
<< verify() >>  cache:
<< compiled() >>    - { key: compat<< suffix >>-wheel-$COMPAT_LABEL, paths: [<< folder >>/wheels], policy: push }

.compat-wheel<< suffix >>:
  extends: .compat-cell<< suffix >>
  script:
    - if grep -sqx "$CI_PIPELINE_ID" << folder >>/wheels/pipeline; then exit 0; fi
    - rm -rf << folder >>/wheels
<< verify() >>  artifacts:
    paths: [<< folder >>/wheels]
    expire_in: 3 days
  cache:
<< compiled() >>    - { key: compat<< suffix >>-wheel-$COMPAT_LABEL, paths: [<< folder >>/wheels], policy: pull }

{% endif %}
<< plan >>:
  extends: .compat<< suffix >>
  needs: []
<< route(tags, image) >><< rules() >>{% for tier in ("nightly", "manual") %}
    - if: << condition([tier]) >>
      variables: { COMPAT_TIER: << tier >> }
{% endfor %}
    - if: << from_fork >>
      variables: { COMPAT_FORK: "true" }
    - when: on_success
  script:
    - COMPAT_BASE="${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-${CI_MERGE_REQUEST_DIFF_BASE_SHA:-$CI_COMMIT_BEFORE_SHA}}"
    - |
      if [ -n "$CI_COMMIT_BRANCH" ] && [ "$CI_COMMIT_BRANCH" != "$CI_DEFAULT_BRANCH" ]; then
        COMPAT_BASE="refs/remotes/origin/$CI_DEFAULT_BRANCH"
        git fetch --quiet --no-tags --depth=<< to_the_base >> origin "+refs/heads/$CI_DEFAULT_BRANCH:$COMPAT_BASE" || true
      fi
    - .compat/tool/bin/compat ci plan --scan --base "$COMPAT_BASE"
  artifacts:
    paths: [<< folder >>/plan.json]
    reports:
      codequality: << folder >>/code-quality.json

{% for job in jobs %}
<< cell_job(job, job.name, ".compat-build" if job.gives_a_wheel else ".compat-cell", job.builds | map("wheel_job") | list) >>{% if job.cell.platform.startswith("windows") %}
  hooks:
    pre_get_sources_script: [git config --global core.autocrlf false]
  before_script:
    - python -m venv .compat/tool
    - .compat/tool/Scripts/python -m pip install --quiet "$env:COMPAT_SOURCE"
  script:
    - .compat/tool/Scripts/compat ci run
{% endif %}

{% if job.gives_a_wheel %}
<< cell_job(job, job.name | wheel_job, ".compat-wheel", [job.name]) >>
{% endif %}
{% endfor %}
# A manual run can name archs that have no job above.
<< others >>:
  extends: .compat-cell<< suffix >>
  timeout: << longest >> minutes
<< route(tags, image) >>  variables: { COMPAT_LABEL: other }
<< rules() >>    - if: $COMPAT_ARCHS != ""
  script:
<< set_up() >>    - .compat/tool/bin/compat ci run --unlisted
  cache: []

# The one job to require. A cell that left no result fails it.
compat<< suffix >>:
  extends: .compat<< suffix >>
{% set before = [plan, others] + jobs | map(attribute="name") | list %}
{% if fit.last_has_needs %}
  needs:
{% for name in before %}
    - { job: << name | text >>, optional: true }
{% endfor %}
{% else %}
  stage: << fit.last_stage | text >>
  dependencies: << before | text >>
{% endif %}
<< route(tags, image) >><< rules() >>    - when: always
  script:
    - .compat/tool/bin/compat ci merge
  artifacts:
    when: always
    paths: [<< folder >>/report.json, << folder >>/report.html, << folder >>/report.md]
    reports:
      junit: << folder >>/report.xml
