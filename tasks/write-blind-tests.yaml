description: |
  Somebody has made a change to meet this spec. For your first draft, your checkout holds the code as it was before.
  Write tests that any right change passes and a wrong or partial one fails, {item.where}.
  Cover {item.tested}, with the request's own examples, other inputs of the same kind, and edge cases, one behaviour to
  a test. Assert only what the request and the spec promise, and nothing about how it is done.
  {item.guidance}
small_brief: |
  Write four short tests that assert the return values of {item.names}, with different simple inputs. Do not write the implementation.
  ```python
  {item.test_start}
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
  - {use: test-suite, against: code, with: {only_new: true}}
  - {use: not-luck, against: code}
  - {use: mutants, against: code, advisory: true, again: true}
