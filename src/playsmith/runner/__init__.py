"""One training run. A game step goes from `loop` through `dispatcher` to each `behavior`."""
