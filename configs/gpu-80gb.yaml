# Qwen3-VL-4B at up to 4K with more data and larger steps, for CUDA GPUs with 80 GB.
model:
  base: Qwen/Qwen3-VL-4B-Instruct
  max_pixels: 8355840  # 3840x2176: a 4K screen is not shrunk.
data:
  screens: 16000
  validation_screens: 100
  heldout_screens: 200
  demonstrations: 2400
  demonstration_weight: 0.125  # Each is then seen about once.
train:
  learning_rate: 7.0e-5
  screens_per_step: 16
  crops: 0.25
  gradient_checkpointing: false  # The memory goes to a third more speed.
eval:
  benchmarks: [heldout, screenspot]
  task_seeds: 1
