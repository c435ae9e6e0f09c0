name: verify-no-model
description: Judges somebody's change by experiments alone. The earlier tests must hold, and its own must prove it.
tasks:
  intake: {compute: intake, context: []}
  spec: {compute: own-tests-as-spec, context: [intake]}
  own-tests:
    given: tests
    context: [spec]
    checks:
      - parses
      - {use: suite-passes, against: code}
      - {use: old-tests-hold, against: code}
      - {use: lint, against: code}
      - {use: not-luck, against: code}
      - {use: mutants, against: code, advisory: true}
  code:
    given: code
    context: [spec, own-tests]
    checks: [parses, declares-imports, passes-examples, lint]
authority: spec
