name: software
description: Product specifies, dev and test work blind to each other, the runner proves, and review signs off.
agents:
  product: {memory: recall}
  dev: {memory: recall}
  test: {memory: recall}
  review: {memory: recall}
tasks:
  intake: {compute: intake, context: []}
  spec: {use: write-spec, agent: product, context: [intake]}
  examples:
    compute: request-examples
    context: [intake, spec]
    writes: [/tests/test_request_examples.py]
  scaffold: {compute: scaffold, when: not repo, context: [spec], writes: ["**"], fills_in: true}
  ready: {compute: nothing, context: [spec, examples, scaffold], checks: [buildable]}
  code: {use: write-code, agent: dev, context: [spec, scaffold, ready], when: spec.kind != 'tests'}
  tests: {use: write-tests, agent: test, context: [spec, scaffold, ready], when: spec.kind != 'docs'}
  review: {use: review-code, agent: review, context: [spec, scaffold], reviews: [code, tests]}
  project: {compute: project-files, when: not repo, context: [spec, scaffold, code], writes: ["**"], fills_in: true}
  integration:
    compute: nothing
    when: len(spec.parts) > 1
    context: [spec, code, tests]
    checks: [{use: integrates, against: spec}]
authority: spec
arbiter: evidence
