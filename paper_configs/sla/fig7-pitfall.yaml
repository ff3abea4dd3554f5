extends: atari
title: SLA-v3 on Pitfall!
panels: Pitfall!

series:
  SLA-v3: {bonus: sla}
  RND: {bonus: rnd}
  No bonus: {bonus: none}

budgets:
  laptop: {cost: 90 min}

plot:
  kind: game
  metrics: [score, best_score, rooms]
  quotes:
    score: {"Paper:": 80000, "Go-Explore (2019): almost": 60000}
    best_score: {"Paper: over": 100000}
  note: Scores are points gained; the counter on screen starts at 2,000.

claims:
  - {text: SLA-v3 finds treasure more often than RND and than no bonus., place: &place section 4.3,
     paper: most methods fail to get any reward, series: SLA-v3, against: [RND, No bonus],
     summary: final, test: greater, margin: 0.02}
  - {text: "SLA-v3 averages 80,000 points.", place: *place, paper: "80,000", series: SLA-v3,
     metrics: score, summary: final, test: greater, margin: 72000, budgets: [paper]}
  - {text: "Its best episodes pass 100,000 points.", place: *place, paper: "over 100,000",
     series: SLA-v3, metrics: best_score, summary: final, test: greater, margin: 100000,
     budgets: [paper]}

departures:
  - An episode may last the game's 20 minutes, as the paper's scores cannot be had in fewer frames.
