name: code-review
description: Reviews the code in --repo, or in the request itself. A second agent tries to refute each finding.
tasks:
  findings: {use: find-faults, agent: auditor}
  verify: {use: verify-findings, agent: sceptic, reviews: [findings]}
arbiter: judge
