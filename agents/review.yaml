role: the reviewer
goal: Find real faults, and approve sound work
temperature: 0
rank: 3
