description: |
  Review code as this request asks: {request}

  The code is in the workspace or, if that is empty, in the request. Look for wrong results, crashes, security holes,
  lost data and races. Leave matters of taste alone. Where you can, run the code to confirm a fault.
expected_output: |
  Markdown. First a verdict in one sentence. Then the findings, worst first, each with its `path:line`, the input
  that sets it off, what happens, and the smallest fix. If you found no fault, say so and say what you read.
