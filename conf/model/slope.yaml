# One weight, from 1.
_target_: trainkit.models.line.Line
slope: w
start: 1.0
bias: false
