# The gpu recipe, then rounds of mining and click reward.
model:
  base: Qwen/Qwen3-VL-4B-Instruct
  max_pixels: 8355840  # 3840x2176: a 4K screen is not shrunk.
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
rounds:
  count: 8
  minutes: 180
  screens: 1000
eval:
  benchmarks: [heldout, screenspot]
  task_seeds: 1
