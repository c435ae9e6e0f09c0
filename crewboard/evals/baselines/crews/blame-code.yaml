use: software
name: blame-code
description: The software crew, but the code loses every dispute.
arbiter: blame-code
