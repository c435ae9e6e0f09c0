name: solo
description: One agent writes the code and its own tests. It is the cheapest crew, and nobody checks its reading of the request.
tasks:
  code:
    use: build-alone
    agent: soloist
    writes: ["**"]
    checks: [parses, no-stubs, test-suite]
