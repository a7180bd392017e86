- id: compat-lint
  name: compat lint
  description: Declared bounds, pins and matrix.toml agree, and no override has expired.
  entry: compat lint
  language: python
  pass_filenames: false
  always_run: true
