<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="compat">
{% for name, framework in report.frameworks.items() %}
{% set cells = report.cells_of(name) %}
{% set drifts = words.counts(name, report) or framework.added | length > 0 %}
{% set known = cells | selectattr('verdict', 'eq', 'fail') | selectattr('since_base', 'eq', 'known') | list %}
  <testsuite name="{{ name }}" tests="{{ cells | length + drifts }}" failures="{{ cells | selectattr('verdict', 'eq', 'fail') | list | length - known | length + drifts }}" errors="{{ cells | selectattr('verdict', 'eq', 'inconclusive') | list | length }}" skipped="{{ cells | selectattr('verdict', 'eq', 'skipped') | list | length + known | length }}" time="{{ cells | sum('seconds') | round(1) }}">
{% for cell in cells %}
    <testcase classname="{{ name }}" name="{{ titles[cell] }}{{ words.limit_of_pass(cell) if words.built_nothing(cell) else "" }}" time="{{ cell.seconds }}">
{% if cell.verdict == "skipped" %}
      <skipped message="{{ cell.error }}"/>
{% elif cell in known %}
      <skipped message="known from the base: {{ words.problem(cell) }}"/>
{% elif cell.verdict != "pass" %}
{% set tag = "failure" if cell.verdict == "fail" else "error" %}
      <{{ tag }} type="{{ cell.blame }}" message="{{ words.problem(cell) }}">{{ cell.excerpt or cell.error }}
{% for line in words.other_causes(cell) %}
Also: {{ line }}
{% endfor %}
{{ cell.remedy }}</{{ tag }}>
{% endif %}
{% if cell.verdict != "skipped" and words.notes(cell) %}
      <system-out>{{ words.notes(cell) | join("\n") }}</system-out>
{% endif %}
    </testcase>
{% endfor %}
{% if drifts %}
    <testcase classname="{{ name }}" name="declared bound" time="0">
      <failure type="drift" message="{{ framework.drift }}">{{ ([words.advice(name, report)] + words.install_problems(name, report) + words.change(name, framework)) | select | join("\n") }}</failure>
    </testcase>
{% endif %}
{% if words.gaps(name, framework) %}
    <system-out>{{ words.gaps(name, framework) | join("\n") }}</system-out>
{% endif %}
  </testsuite>
{% endfor %}
{% if report.caveats %}
  <testsuite name="results" tests="1" failures="0" errors="1" skipped="0" time="0">
    <testcase classname="results" name="whole and current" time="0">
      <error type="machine" message="{{ report.caveats | join(' ') }}"/>
    </testcase>
  </testsuite>
{% endif %}
</testsuites>
