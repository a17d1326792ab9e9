# wx + b, from zero.
_target_: trainkit.models.line.Line
slope: w
start: 0.0
bias: true
