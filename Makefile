RECIPE = auto
MODEL =
PORT = 8000
BENCHMARK =
GPUS = 1
ARGS =

BIN = .venv/bin
LAUNCH = $(if $(filter-out 1,$(GPUS)),$(BIN)/accelerate launch --quiet --multi_gpu --num_processes $(GPUS) --no_python)

.PHONY: help setup setup-dev demo train serve eval test gpu-check lint pins

help: ## List the targets
	@sed -n 's/^\([a-z%-]*\):.*## /\1\t/p' Makefile | expand -t 12

setup: ## Install what this hardware can use into .venv
	@sh scripts/setup.sh

setup-dev:
	@sh scripts/setup.sh dev

demo: setup ## Tune a small model, which a CPU can do, and score it before and after
	@$(BIN)/pointwright run demo $(ARGS)

train: setup ## Tune the model that suits this hardware (RECIPE=, GPUS=, ARGS=)
	@$(LAUNCH) $(BIN)/pointwright run "$(RECIPE)" --remember $(ARGS)

serve: setup ## Serve the last trained model (MODEL=, PORT=)
	@$(BIN)/pointwright serve $(if $(MODEL),"$(MODEL)") --port $(PORT) $(ARGS)

eval: setup ## Score the last trained model on grounding and, if it can act, on the ten tasks (MODEL=, BENCHMARK=, ARGS=)
	@$(BIN)/pointwright eval $(BENCHMARK) $(if $(MODEL),--model "$(MODEL)") --port $(PORT) $(ARGS)

test: setup-dev ## Run the tests
	@$(BIN)/pytest --numprocesses auto $(ARGS)

gpu-check: setup ## Check training on this GPU with random weights, or at toy size on a CPU
	@$(BIN)/python benchmarks/gpu_check.py $(ARGS)

bench-%: setup-dev ## Time a stage beside its peers, such as bench-synth
	@$(BIN)/python benchmarks/$*.py $(ARGS)

lint: setup-dev ## Run ruff, mypy and import-linter
	@$(BIN)/ruff check && $(BIN)/ruff format --check && $(BIN)/mypy && $(BIN)/lint-imports

pins: setup-dev ## Write constraints.txt again from pyproject.toml
	@$(BIN)/uv pip compile -q pyproject.toml --all-extras --group dev --universal --python-version 3.14 --upgrade --no-annotate --no-header -o constraints.txt
