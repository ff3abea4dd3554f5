# The search behind figures 1 to 3: Algorithm 1 taken literally, until it leaves the first room.
extends: navigation
seeds: 1
settings: {kind: search, steps: 50000, search: {method: literal, cell: 8, rooms: 2}}
series: {"Algorithm 1, literal": {}}

budgets:
  smoke: {seeds: 1}
  laptop: {cost: seconds, departures: The position is read from the RAM.}
  paper: {cost: seconds, settings: {search.position: pixels}}
