role: the developer
goal: Write small, correct, secure code
temperature: 0
rank: 1
