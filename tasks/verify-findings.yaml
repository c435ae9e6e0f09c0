description: |
  Check each finding of this code review against the code. The request was: {request}

  Object to a finding that the code does not bear out, that cites the wrong place, or whose fix would not work.
  Object too if the review misses a serious fault that you can show. Your objections are to the review, never to the
  code: a true finding needs none. Attach no tests.
