extends: first-room
title: The compact graph of the first room
plot: {kind: route-graph}
