extends: atari
title: The first seven rooms of Pitfall!
panels: Pitfall!
settings: {kind: rooms}
series:
  SLA-v3: {bonus: sla}

plot: {kind: rooms}

budgets:
  laptop: {cost: 40 min}

claims:
  - {text: The heuristic is higher in each room than in the one before., place: section 4.3,
     paper: Room 4's value is "inherently higher" than room 3's, series: SLA-v3,
     metrics: least_rise, summary: final, test: greater, margin: 0}

departures:
  - The paper's figure shows the rooms alone. The agents are those of figure 7.
