name: research
description: A researcher takes notes, a writer reports, and a fact-checker holds the report to the notes.
inputs:
  audience: an intelligent reader who is new to the subject
tasks:
  notes: {use: take-notes, agent: researcher}
  report: {use: write-report, agent: writer, context: [notes], output_file: REPORT.md}
  fact-check: {use: check-facts, agent: fact-checker, context: [notes], reviews: [report]}
authority: notes
arbiter: judge
