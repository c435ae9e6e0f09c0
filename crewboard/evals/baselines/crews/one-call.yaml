name: one-call
description: The model alone. One reply, nothing checked; the code is taken from its fenced blocks.
agents:
  coder: {role: Developer, goal: Write correct code, temperature: 0}
tasks:
  code:
    agent: coder
    description: "{request}"
    expected_output: The complete code, each file in a fenced block.
arbiter: priority
