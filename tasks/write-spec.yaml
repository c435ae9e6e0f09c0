description: |
  Write the spec for this request: {request}

  A developer and a tester will each work from it alone, so it must fix every name, return value and error that a
  test could see, and be testable from a blank state. Keep it as small as the request allows. Where the request is
  silent, choose what its author would expect of production code, and list that as an assumption. Write the prose
  in the request's language. Unless files are shown above, the project is empty. The runner sees to it that earlier
  tests and the linter still pass, so that needs no criterion. Keep the request's own names. If two things that it
  says cannot both hold, do not choose between them: give `conflict`.
small_brief: |
  Write the interface for the request below as a Python stub, with type hints and one-line docstrings that say what is returned. Keep the request's names. Write functions or, if it must remember data, one class.

  Request: {request}
  ```python
may_ask_user: true
output: spec
checks: [settles-conflict, packages-install]
