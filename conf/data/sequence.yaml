source: sequence
