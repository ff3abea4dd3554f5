extends: minigrid
title: The RND modulator
panels: [KeyCorridorS4R3]

series:
  SLA-v3: {bonus: sla}
  No modulator: {bonus: sla, bonus.modulator: false}
  No bonus: {bonus: none}

plot: {main: SLA-v3}

budgets:
  laptop: {cost: 3 min}
  paper: {cost: ~11 h}

claims:
  - {text: The RND modulator benefits SLA-v3., place: "section 4.2, figure 4a",
     paper: "\"the RND modulator benefits SLA-v3's performance\"",
     series: SLA-v3, against: No modulator, test: greater, margin: 0.02}
  - {text: The heuristic alone gives comparable results., place: "section 4.2, figure 4a",
     paper: '"the standalone SLA heuristic achieves comparable results"',
     series: SLA-v3, against: No modulator, test: equivalent, margin: 0.15}

departures:
  - The paper's task for this figure is unknown; we use that of our figure 5.
