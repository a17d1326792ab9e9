# @package _global_
# Accuracy before time and readability. Stands for whichever best_* recipe suits the data.
# trainkit/launch/preset.py applies the one that trainkit/inputs/KIND/preset.py chooses.
