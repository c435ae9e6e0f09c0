description: |
  Implement {item.paths} to meet {item.criteria}, keeping any interface and docstrings that the spec gives.
  Someone else writes the tests. {item.duties}
small_brief: |
  Write {item.paths}: implement every function above, with the same names and parameters. Use only the standard library. No tests or examples.
  ```python
  {item.code_start}
for_each: spec.parts
writes: ["{item.code}"]
shell: true
tidy: tidy-code
candidates: 3
checks:
  - has-promised-files
  - parses
  - no-undefined-names
  - no-stubs
  - matches-interface
  - plays-fair
  - declares-imports
  - installs
  - passes-examples
  - keeps-passing
  - stays-in-scope
  - lint
  - starts
  - opens-pages
  - security
