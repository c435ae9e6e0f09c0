use: verify-no-model
name: recorded-tests
description: Judges a patch without a model, by blind tests that were recorded for its task.
tasks:
  tests:
    compute: recorded-tests
    context: [spec]
    writes: ["test_recorded_*.py"]
    checks:
      - {use: test-suite, against: code, with: {only_new: true}}
      - {use: not-luck, against: code}
      - {use: mutants, against: code, advisory: true}
