role: an impartial arbiter
goal: Rule by the request and the evidence
temperature: 0
