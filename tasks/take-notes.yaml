description: |
  Research this: {request}

  Use the documents and tools that you have. Look for what speaks against the obvious answer, too.
expected_output: |
  Numbered notes, one fact to each, with its source: a file or an address that you opened, or else "from memory,
  unverified". End with what you could not find out.
