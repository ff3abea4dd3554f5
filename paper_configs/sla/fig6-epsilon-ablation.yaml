extends: minigrid
title: The heuristic's leak ε
panels: [KeyCorridorS4R3]

series:
  ε = {epsilon}: {bonus: sla, bonus.epsilon: [0.003, 0.01, 0.03, 0.1, 0.3, 1]}
  No bonus: {bonus: none}

plot: {metrics: [success, heuristic_spread], main: ε = 0.03}

budgets:
  laptop: {cost: 8 min}
  paper: {cost: ~33 h}

claims:
  - {text: Too high an epsilon harms performance., place: "section 4.2, figure 6",
     paper: '"neither too high nor too low"',
     series: ε = 0.03, against: ε = 1, test: greater, margin: 0.02}
  - {text: Too low an epsilon harms performance., place: "section 4.2, figure 6",
     paper: '"neither too high nor too low"',
     series: ε = 0.03, against: ε = 0.003, test: greater, margin: 0.02}

departures:
  - The paper's task and values of epsilon are unknown; we use the task of our figure 5.
