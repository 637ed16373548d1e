# The cpu recipe, then 20 minutes of mining and click reward.
model:
  base: HuggingFaceTB/SmolVLM-256M-Instruct
  dialect: smolvlm-tiles
  max_pixels: 1048576  # Four 512 px tiles and an overview.
data:
  screens: 560
  validation_screens: 18
  heldout_screens: 45
  targets_per_screen: 32  # The screenshot is the costly part.
train:
  epochs: 4
  minutes: 51
  optimizer: muon
  learning_rate: 7.0e-4
  screens_per_step: 1
  validations: 3
  gradient_checkpointing: false
rounds:
  count: 4
  minutes: 20
  screens: 48
  learning_rate: 1.0e-4
  screens_per_step: 2
eval:
  zoom: false  # It makes scoring ten times as long, and this model gains little from it.
