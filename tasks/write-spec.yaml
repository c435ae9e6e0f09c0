description: |
  Write the spec for this request: {request}

  A developer and a tester will each work from it alone, so it must fix every name, return value and error that a
  test could see, and be testable from a blank state. Keep it as small as the request allows. Where the request is
  silent, choose what its author would expect of production code, and list that as an assumption. Write the prose
  in the request's language.
small_brief: |
  Request: {request}

  Write this in Python, as briefly as you can: a single function if that is enough, else a single class that starts
  empty and has a method to add its data. No database, files, input() or print(). Give it type hints, and docstrings
  that say what it does and show its use as a doctest (>>>).
  ```python
output: spec
