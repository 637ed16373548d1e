# A small model learns to click simple pages, on a CPU.
model:
  base: HuggingFaceTB/SmolVLM-256M-Instruct
  max_pixels: 262144  # One 512 px tile.
data:
  screens: 256
  validation_screens: 8
  heldout_screens: 24
  families: panel  # One simple layout, for training and scoring alike.
  kinds: text
  viewport: 512x512
  targets_per_screen: 24
train:
  epochs: 2
  learning_rate: 6.0e-4
  screens_per_step: 1
  validations: 2
  gradient_checkpointing: false
