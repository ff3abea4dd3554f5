extends: minigrid
title: The novelty floor β
panels: [KeyCorridorS4R3]

series:
  β = {beta}: {bonus: sla, bonus.beta: [0.001, 0.03, 0.06, 0.12, 1]}
  No bonus: {bonus: none}

plot: {metrics: [success, floor_share], main: β = 0.06}

budgets:
  laptop: {cost: 7 min}
  paper: {cost: ~28 h}

claims:
  - text: The choice of beta has a limited effect on performance.
    place: section 4.2, figure 5
    paper: '"a limited effect"'
    series: β = 0.06
    against: [β = 0.001, β = 0.03, β = 0.12, β = 1]
    test: equivalent
    margin: 0.15

departures:
  - The paper's task and values of beta are unknown. Ours run from a floor that never applies to
    one that always does, which is SLA-v3 without its modulator.

expectations:
  - {settings: {bonus: sla, env: MiniGrid-MultiRoom-N7-S8-v0, steps: 8e5, seed: [0, 1]},
     at_least: 0.5, recorded: 0.99}
