# @package _global_
# Accuracy before time and readability. Stands for whichever best_* recipe suits the data.
