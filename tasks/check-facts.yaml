description: |
  Check the report against the researcher's notes. The question was: {request}

  Object to each claim that the notes contradict or do not support, to a source that is not in the notes, and to an
  unverified note that is passed off as certain. Quote the claim. Do not object to style.
