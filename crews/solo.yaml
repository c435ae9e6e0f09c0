name: solo
description: One agent writes the code and its own tests. It is the cheapest crew, and the least checked.
tasks:
  intake: {compute: intake}
  code:
    use: build-alone
    agent: soloist
    writes: ["**"]
    shell: true
    checks:
      [parses, no-undefined-names, no-stubs, plays-fair, declares-imports, tests-mean-something, test-suite, not-luck,
       keeps-passing, stays-in-scope, lint]
  project: {compute: project-files, when: not repo, context: [code], writes: [/pytest.ini]}
