# ax + b, from zero.
_target_: trainkit.models.line.Line
slope: a
start: 0.0
bias: true
