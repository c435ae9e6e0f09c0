description: |
  From the researcher's notes alone, write a report for {audience} that answers this: {request}

  Say where the notes disagree, are unverified, or leave the question open.
expected_output: Markdown. The answer in a paragraph, then the reasoning, then the sources.
