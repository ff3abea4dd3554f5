extends: first-room
title: The route search in the first room
plot: {kind: route-search}
