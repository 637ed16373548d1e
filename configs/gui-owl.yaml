# GUI-Owl-1.5-4B at up to 4K, for one CUDA GPU with 24 GB or more.
model:
  base: mPLUG/GUI-Owl-1.5-4B-Instruct
  dialect: computer_use
  max_pixels: 8355840  # 3840x2176: a 4K screen is not shrunk.
data:
  screens: 4000
  validation_screens: 100
  heldout_screens: 200
  demonstrations: 1200
  demonstration_weight: 0.25  # Each is then seen about once.
train:
  learning_rate: 2.0e-5  # Gentler than `gpu`: this base already grounds well, and has more to lose.
  screens_per_step: 8
  crops: 0.25
eval:
  benchmarks: [heldout, screenspot]
  task_seeds: 1
