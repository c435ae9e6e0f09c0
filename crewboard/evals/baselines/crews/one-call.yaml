name: one-call
description: The model alone. One reply, nothing checked.
agents:
  coder: {role: Developer, goal: Write correct code, temperature: 0}
tasks:
  code:
    agent: coder
    description: "{request}"
    writes: ["**"]
arbiter: priority
