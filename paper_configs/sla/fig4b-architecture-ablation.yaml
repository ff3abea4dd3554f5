extends: minigrid
title: The heuristic's architecture
panels: [KeyCorridorS4R3]

series:
  Value network: {bonus: sla}
  RND network: {bonus: sla, bonus.architecture: rnd}
  No bonus: {bonus: none}

plot: {main: Value network}

budgets:
  laptop: {cost: 3 min}
  paper: {cost: ~13 h}

claims:
  - {text: A value network is a better heuristic than an RND network.,
     place: "section 4.2, figure 4b",
     paper: '"the RND-based heuristic model architecture underperforms"',
     series: Value network, against: RND network, test: greater, margin: 0.02}

departures:
  - The paper's task for this figure is unknown; we use that of our figure 5.
  - The RND heuristic is 100 ||g - f|| / ||f|| steps, so every state starts 100 steps away.
