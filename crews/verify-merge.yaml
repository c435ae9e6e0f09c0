name: verify-merge
description: Runs a project's tests before and after a merge, for `crew apply --merge`. It calls no model.
tasks:
  tests:
    given: tests
    context: []
    checks:
      - {use: suite-passes, against: code}
  code: {given: code, context: [tests]}
