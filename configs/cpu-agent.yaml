# A small model learns to work the booking site from demonstrations, within 90 minutes on two cores.
model:
  base: HuggingFaceTB/SmolVLM-256M-Instruct
  max_pixels: 262144  # One 512 px tile. It acts by refs, and the picture is the costly part.
data:
  screens: 0
  validation_screens: 0
  heldout_screens: 2
  demonstrations: 600
  validation_demonstrations: 0  # Each look at them would cost a twentieth of the training time.
  modes: {hybrid: 1, tree: 3}  # Steps without a picture teach the same, in less time.
  memories: {log: 1}
train:
  epochs: 3
  minutes: 62
  optimizer: muon
  learning_rate: 1.2e-3
  screens_per_step: 1
  steps_per_bundle: 4
  tokens_per_batch: 6144
  gradient_checkpointing: false
eval:
  zoom: false
  task_seeds: 1
