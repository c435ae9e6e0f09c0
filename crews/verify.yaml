name: verify
description: Judges somebody's change. Product writes criteria, the tester works blind, and review tries to break it.
tasks:
  intake: {compute: outline-change, context: []}
  spec: {use: write-criteria, agent: product, context: [intake]}
  own-tests:
    given: tests
    context: [spec]
    checks:
      - parses
      - {use: suite-passes, against: code}
      - {use: old-tests-hold, against: code}
      - {use: lint, against: code}
      - {use: not-luck, against: code}
  code:
    given: code
    context: [spec, own-tests]
    checks: [parses, plays-fair, declares-imports, passes-examples, lint]
  tests: {use: write-blind-tests, agent: test, context: [spec], when: "spec.kind not in ['docs', 'tests']"}
  review: {use: review-code, agent: review, context: [spec], reviews: [code, own-tests, tests]}
authority: spec
arbiter: evidence
