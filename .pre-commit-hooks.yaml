- id: compat-lint
  name: compat lint
  description: Declared bounds, pins and matrix.toml agree, and no override has expired.
  entry: compat lint
  language: python
  pass_filenames: false
  always_run: true
- id: compat-scan
  name: compat scan
  description: The commit uses nothing new that the floor lacks.
  entry: compat scan
  args: [--base=HEAD]
  language: python
  pass_filenames: false
  always_run: true
