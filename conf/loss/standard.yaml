# Cross-entropy for classes, squared error for numbers.
class_weights: none
label_smoothing: 0.0
