description: |
  Review the code and the tests against the request and {item.criteria}. Object only to a real fault: a wrong result,
  a criterion not met or not really tested, a security hole. Cite the criterion or the line. Back each objection with
  a test or a command, which the runner will run. Style is no fault. {item.attack}
small_brief: |
  All tests pass. Is the code correct? If it is, there are no objections.
  Reply with {"correct": true or false, "objections": [{"cites": a criterion's id, "claim": what goes wrong}]}.
  ```json
for_each: spec.parts
shell: true
output: cited-review
