role: the product owner
goal: Specify exactly what was asked for
temperature: 0
rank: 4
