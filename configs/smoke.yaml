# The whole path at toy size, to see that it works. The model learns nothing useful.
model:
  base: HuggingFaceTB/SmolVLM-256M-Instruct
  max_pixels: 262144  # One 512 px tile.
data:
  screens: 4
  validation_screens: 0
  heldout_screens: 2
  families: panel  # One simple layout, for training and scoring alike.
  kinds: text
  viewport: 512x512
  targets_per_screen: 6
train:
  learning_rate: 6.0e-4
  screens_per_step: 1
  gradient_checkpointing: false
