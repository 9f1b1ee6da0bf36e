# `make test` runs every check. It needs Rust, a C compiler, Python 3.11 and Node 20.19 or later,
# and installs its other tools in .tools/. No target needs an AWS account.

TOOLS := .tools
PYTHON := $(TOOLS)/dev/bin/python
export PATH := $(CURDIR)/$(TOOLS)/bin:$(PATH)

# Keep every tool away from a real account, and from reporting home.
unexport AWS_PROFILE AWS_SESSION_TOKEN
export AWS_ACCESS_KEY_ID := test
export AWS_SECRET_ACCESS_KEY := test
export AWS_REGION := us-east-1
export AWS_DEFAULT_REGION := us-east-1
export AWS_EC2_METADATA_DISABLED := true
export AWS_ENDPOINT_URL := http://127.0.0.1:9
export SAM_CLI_TELEMETRY := 0
export CDK_DISABLE_CLI_TELEMETRY := true

.NOTPARALLEL:
.DELETE_ON_ERROR:
.PHONY: test lint lint-rust lint-python lint-templates lint-cdk test-rust test-cdk test-e2e \
	test-permissions bench build package package-function package-cdk tools clean

test: lint test-rust package test-cdk test-permissions test-e2e

lint: lint-templates lint-python lint-cdk lint-rust

lint-rust:
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings

lint-python: $(TOOLS)/dev/installed
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy
	$(PYTHON) -m mypy benches/cold_start

lint-templates: $(TOOLS)/cfn-lint/installed $(TOOLS)/sam/installed
	$(TOOLS)/bin/cfn-lint template.yaml examples/*.yaml scripts/*.yaml tests/e2e/stacks/*.yaml
	$(TOOLS)/bin/sam validate --lint --template template.yaml

lint-cdk: cdk/node_modules/.package-lock.json
	cd cdk && npm run lint
	cdk/node_modules/.bin/eslint --max-warnings 0 --config cdk/eslint.config.mjs benches/cold_start/node tests/e2e/stacks

test-rust:
	cargo test --workspace

test-cdk: package $(TOOLS)/cfn-lint/installed
	cd cdk && npm test && npm run test:install

test-permissions: package $(TOOLS)/dev/installed
	$(PYTHON) -m pytest tests/permissions

test-e2e: package $(TOOLS)/dev/installed
	cargo build --workspace --bin simulator
	$(PYTHON) -m pytest tests/e2e

bench: package-function
	benches/run

# The one release build. `sam deploy` and the packages both take their binary from it.
build: $(TOOLS)/sam/installed $(TOOLS)/cargo-lambda/installed
	$(TOOLS)/bin/sam build

package: package-function package-cdk

package-function: build $(TOOLS)/dev/installed $(TOOLS)/cfn-lint/installed
	mkdir -p dist
	$(PYTHON) scripts/zip_function.py .aws-sam/build/Function/bootstrap dist/bootstrap.zip
	$(PYTHON) scripts/plain_template.py template.yaml dist/cloudformation.yaml
	$(TOOLS)/bin/cfn-lint dist/cloudformation.yaml

package-cdk: package-function cdk/node_modules/.package-lock.json
	cd cdk && npm run package

clean:
	rm -rf .aws-sam dist

tools: $(foreach name,cfn-lint sam cargo-lambda dev,$(TOOLS)/$(name)/installed)

# One virtual environment for each file in tools/, with its commands linked in .tools/bin/.
COMMANDS_cfn-lint := cfn-lint
COMMANDS_sam := sam
COMMANDS_cargo-lambda := cargo-lambda zig
COMMANDS_dev := mypy pytest ruff

$(TOOLS)/%/installed: tools/%.txt
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	mkdir -p $(TOOLS)/bin
	@# cargo-lambda looks for `zig`, which its package installs as `python-zig`.
	$(foreach name,$(COMMANDS_$*),ln -sf ../$*/bin/$(name:zig=python-zig) $(TOOLS)/bin/$(name) &&) touch $@

cdk/node_modules/.package-lock.json: cdk/package-lock.json
	cd cdk && npm ci
