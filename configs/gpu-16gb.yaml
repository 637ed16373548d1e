# Qwen3-VL-4B as QLoRA, for a CUDA GPU with 16 GB. The adapter is merged into 16-bit weights.
model:
  base: Qwen/Qwen3-VL-4B-Instruct
  max_pixels: 3686400  # 2560x1440, so that the 16-bit model can also be served on this card.
data:
  screens: 4000
  validation_screens: 100
  heldout_screens: 200
  demonstrations: 1200
  demonstration_weight: 0.25  # Each is then seen about once.
train:
  learning_rate: 5.0e-5
  screens_per_step: 8
  crops: 0.25
  four_bit: true
eval:
  benchmarks: [heldout, screenspot]
  task_seeds: 1
