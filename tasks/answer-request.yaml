description: "{request}"
expected_output: The answer first, then briefly how you came to it.
