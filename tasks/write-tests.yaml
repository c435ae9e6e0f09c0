description: |
  Write the tests of {item.sources}, {item.where}, from the spec alone. The code is not yours to write.
  Cover {item.tested}, with edge cases and failures, one behaviour to a test. Assert only what the spec promises.
  {item.guidance}
small_brief: |
  Write short tests that assert the return values of {item.names}. Give each a different kind of simple input. Do not write the implementation.
  ```python
for_each: spec.parts
writes: ["{item.tests}"]
may_change_nothing: true
output: coverage
shell: true
tidy: tidy-tests
checks:
  - parses
  - no-undefined-names
  - tests-mean-something
  - covers-criteria
  - fails-on-skeleton
  - {use: test-suite, against: code, alone: true}
  - {use: keeps-expected-data, against: code, alone: true}
  - {use: lint, against: code, alone: true}
  - {use: no-special-cases, against: code}
  - {use: corroborated, against: code}
  - {use: not-luck, against: code, alone: true}
  - {use: mutants, against: code, alone: true, advisory: true, again: true}
