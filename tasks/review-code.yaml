description: |
  Review the code and the tests against the request and the spec. Object only to a real fault: a wrong result, a
  criterion not met or not really tested, a security hole. Cite the criterion or the line. If you can show the fault
  with a test, give one. Style is no fault.
small_brief: |
  All tests pass. If the code does what the request asks, approve it with an empty list of objections.
for_each: spec.parts
output: cited-review
