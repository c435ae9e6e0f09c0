description: |
  Write the tests of {item.paths}, in {item.test_file}, from the spec alone: someone else writes the code.
  Cover {item.criteria}, with edge cases and failures, one behaviour to a test. Assert only what the spec promises.
  Put the ids of the criteria that a test covers in its name, as in test_c1_... {item.guidance}
  Where the project has tests already, follow their style.
small_brief: |
  Write four short tests that assert the return values of {item.names}, with different simple inputs. Do not write the implementation.
  ```python
  {item.test_start}
for_each: spec.parts
writes: ["{item.tests}"]
tidy: tidy-tests
checks:
  - parses
  - no-undefined-names
  - tests-mean-something
  - covers-criteria
  - fails-on-skeleton
  - {use: test-suite, against: code}
  - {use: no-special-cases, against: code}
  - {use: mutants, against: code, advisory: true}
