STUDY ?= demo
PYTHON ?= python3
BIN := .venv/bin

.PHONY: run check test lint test-unit test-quick test-end-to-end test-long test-services test-databases test-cloud-commands test-faults test-slurm test-prompted test-latex test-sanitizers test-lowest bench docs

run: .venv/installed-run
	$(BIN)/orch study run "$(STUDY)"

check: .venv/installed-dev
	$(MAKE) --jobs=2 --output-sync=target lint test-unit

test-unit: .venv/installed-dev
	$(BIN)/pytest --quiet -m "not slow" --ignore tests/end_to_end --ignore tests/services

# Two halves of about equal length, side by side.
test: .venv/installed-dev
	$(MAKE) --jobs=2 --output-sync=target test-end-to-end test-quick

test-quick: lint
	$(BIN)/pytest --ignore tests/end_to_end --ignore tests/core/families

test-end-to-end: .venv/installed-dev
	$(BIN)/pytest tests/end_to_end tests/core/families

test-long: .venv/installed-dev
	$(BIN)/pytest -m long

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-services: .venv/installed-dev .venv/installed-postgres
	bash tests/services/install.sh
	$(BIN)/pytest -m services tests/services/test_remote_stores.py

# Starts PostgreSQL and MariaDB on loopback. As root it installs Debian's packages of them, if they are missing.
test-databases: .venv/installed-dev
	bash tests/services/install_databases.sh
	$(BIN)/pytest -m services tests/core/answers tests/end_to_end/test_tutorial.py tests/orchestrator/test_live_databases.py
	$(BIN)/python -m tests.services.with_databases $(BIN)/pytest tests/core/answers/test_dialects_on_engines.py

test-cloud-commands: .venv/installed-dev
	bash tests/services/install_cloud_tools.sh
	$(BIN)/pytest -m services tests/services/test_cloud_commands.py

# Needs root, and Debian's slurmctld, slurmd and slurm-client.
test-slurm: .venv/installed-dev
	$(BIN)/python -m tests.services.slurm $(BIN)/pytest -m services tests/services/test_slurm.py

# Needs Hugging Face, or SmolLM2-135M-Instruct in its cache.
test-prompted: .venv/installed-dev
	$(BIN)/pytest -m services tests/core/families/test_prompted.py tests/services/test_language_models.py

# Needs pdflatex with booktabs, as in Debian's texlive-latex-recommended.
test-latex: .venv/installed-dev
	$(BIN)/pytest -m services tests/orchestrator/test_report.py

# The kernels under the address and undefined-behaviour sanitizers: a program of their own, and then torch's comparisons.
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -g
test-sanitizers: .venv/installed-dev
	mkdir -p .services
	gcc $(SANITIZE) -O1 -march=native -fopenmp -Isemparse_core/neural/kernels tests/core/neural/every_kernel.c -o .services/every_kernel -lm
	ASAN_OPTIONS=detect_leaks=0 .services/every_kernel >/dev/null
	CC="gcc $(SANITIZE)" ASAN_OPTIONS=detect_leaks=0 LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)" \
	  $(BIN)/pytest --capture=sys tests/core/neural/test_kernels.py

SEED ?= 1
FAULTS ?= 34
test-faults: .venv/installed-dev
	$(BIN)/python -m tests.support.faults --seed $(SEED) --faults $(FAULTS)

# The oldest version of each package that pyproject.toml allows, in an environment of its own.
test-lowest: .venv/installed-dev
	$(BIN)/pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .services/lowest
	$(BIN)/uv pip install --quiet --python .services/lowest --resolution lowest-direct --editable ".[pretrained,databases]"
	$(BIN)/uv pip install --quiet --python .services/lowest --constraint constraints.txt pytest hypothesis psutil
	.services/lowest/bin/pytest --quiet tests/core/logic tests/core/answers tests/core/data tests/core/test_*.py \
	  tests/orchestrator/test_study_files.py tests/orchestrator/test_stored_formats.py tests/orchestrator/test_rendering.py

docs: .venv/installed-dev
	$(BIN)/python docs/tools/study_keys.py > docs/study-keys.md

bench: .venv/installed-dev .venv/installed-bench
	$(BIN)/python -m tests.benchmarks

# With a stamp of its own, so that a .venv which was left half made, or by an older Python, is made again.
.venv/created:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
	  echo "orch needs Python 3.11 or later, and $(PYTHON) is: $$($(PYTHON) --version 2>&1)." \
	    "Name another, as in: make $(MAKECMDGOALS) PYTHON=python3.11" >&2; exit 1; }
	$(BIN)/python -c 'import pip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || $(PYTHON) -m venv --clear .venv
	touch $@

# One stamp for each extra; `run` needs none.
.venv/installed-%: pyproject.toml constraints.txt | .venv/created
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".$(if $(filter run,$*),,[$*])"
	touch $@
