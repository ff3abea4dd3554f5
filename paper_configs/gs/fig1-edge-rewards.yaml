extends: first-room
title: Influence-based rewards on the edges of the graph
plot: {kind: edge-rewards}
