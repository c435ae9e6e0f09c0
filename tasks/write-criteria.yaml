description: |
  Somebody has made a change to this project, and the crew is to judge it. Write the spec that it must meet. The files
  that you can read are as they were before the change. Under `files`, repeat those that it touches.

  Take the criteria from the request: what it asks for, each of its examples, and the cases that its words plainly
  cover. A tester will work from your spec without sight of the change, so if a test must use a new name that is listed
  above, give its skeleton. Where the request leaves a choice open, such as a message's wording, any sound choice
  passes: fix nothing that it does not fix. Under `overrides`, name the earlier tests that the request makes wrong. The
  runner sees to it that the other earlier tests and the linter still pass, so that needs no criterion. If two things
  that the request says cannot both hold, do not choose between them: give `conflict`.
output: spec
checks: [settles-conflict]
