name: quick
description: Dev and test only. With no spec to meet on, the tester sees the code.
tasks:
  intake: {compute: intake, context: []}
  code:
    agent: dev
    description: "Implement this, with the standard library only, and write no tests: {request}"
    context: [intake]
    writes: ["**"]
    shell: true
    checks:
      [parses, no-undefined-names, no-stubs, plays-fair, declares-imports, keeps-passing, stays-in-scope, lint, security]
  tests:
    agent: test
    description: |
      Write tests for this request, where the project keeps them or else under tests/: {request}
      Take the expected values from the request, never from the code.
    context: [intake, code]
    writes: [tests/, "test/**", __tests__/, tests.py, "test_*", "*_test.*", "*.test.*", "*.spec.*"]
    shell: true
    tidy: tidy-tests
    checks:
      [parses, no-undefined-names, tests-mean-something, {use: test-suite, against: code}, {use: not-luck, against: code}]
  project: {compute: project-files, when: not repo, context: [code], writes: [/pytest.ini]}
arbiter: judge
