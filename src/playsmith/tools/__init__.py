"""The jobs beside training, one for each command: bundle, clone, inspect, record and so on."""
