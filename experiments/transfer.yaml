# Question: on your own photographs, what is a pretrained backbone worth beside training from scratch?
# Command:  python run.py -m experiment=transfer data.path=FOLDER
#           Add data.val_path=FOLDER if you have photographs that were taken apart from those.
# Expected: with tens of photographs to a class, a linear head on a frozen backbone is far ahead of
#           both CNNs, which learn from 32×32 pixels. The backbone runs once for all seeds.
defaults:
  - override /task: images

hydra:
  sweeper:
    params:
      seed: range(3)

sweep:
  grids:
    - preset: best_photos
      trainer.max_epochs: 100
    - preset: best_tiny_images
      trainer.max_epochs: 30
    - model: cnn
