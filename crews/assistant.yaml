name: assistant
description: One agent answers a question with tools. None of them reaches the network.
tasks:
  answer: {use: answer-request, agent: assistant}
