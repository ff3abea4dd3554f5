extends: atari
title: SLA-v3 on Pitfall! with a noisy TV and with sticky actions
panels: Pitfall!

series:
  Clean: {bonus: sla}
  Noisy TV: {bonus: sla, noise: state}
  Sticky actions: {bonus: sla, sticky: 0.25}
  No bonus, clean: {bonus: none}

budgets:
  laptop: {cost: 2 h}

plot:
  metrics: [score, success, rooms]
  main: Clean
  note: Success is finding a treasure. Scores are points gained beyond the first 2,000.

claims:
  - {text: SLA-v3 still finds treasure with a noisy TV., series: Noisy TV,
     <<: &found {place: "section 5, figure 10", paper: above-zero episode scores, summary: final,
     test: greater, margin: 0.02}}
  - {text: SLA-v3 still finds treasure with sticky actions., series: Sticky actions, <<: *found}

departures:
  - The paper says only that its noise is uniform. Ours adds 64 fresh random bits to the inputs of
    the heuristic and of the policy at every step; on pixels, the policy gets a 24x24 patch.
  - Each frame repeats the last one's action with probability 0.25.
