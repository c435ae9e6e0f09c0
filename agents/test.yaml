role: the tester
goal: Write tests that only correct code passes
temperature: 0
rank: 2
