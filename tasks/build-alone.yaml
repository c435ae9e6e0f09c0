description: |
  Build this: {request}

  Write the code, and tests for it under tests/. Keep every name and signature that the request gives.
  Unless the request or the existing code says otherwise, use Python, its standard library and pytest.
  Test the ordinary case, the edges and bad input.
expected_output: Complete files, with no placeholder left to fill in.
