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
	test-permissions test-schemas bench build build-tests package package-function package-arm64 package-cdk release \
	tools clean

test: lint test-schemas test-rust package test-cdk test-permissions test-e2e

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
	$(TOOLS)/bin/cfn-lint --registry-schemas schemas --template template.yaml examples/*.yaml scripts/*.yaml
	@# Without the schemas, because a stack there is wrong on purpose.
	$(TOOLS)/bin/cfn-lint tests/e2e/stacks/*.yaml
	$(TOOLS)/bin/sam validate --lint --template template.yaml

lint-cdk: cdk/node_modules/.package-lock.json
	cd cdk && npm run lint
	cdk/node_modules/.bin/eslint --max-warnings 0 --config cdk/eslint.config.mjs benches/cold_start/node tests/e2e/stacks tests/permissions

build-tests:
	cargo test --workspace --no-run

test-rust:
	cargo test --workspace

test-cdk: package $(TOOLS)/cfn-lint/installed
	cd cdk && npm test && npm run test:install

test-permissions: package $(TOOLS)/dev/installed tests/permissions/node_modules/.package-lock.json
	IAM_CHECKS_FILE=$(CURDIR)/$(TOOLS)/iam-checks.json cargo test --workspace --test permissions
	$(PYTHON) -m pytest tests/permissions

test-schemas: $(TOOLS)/dev/installed $(TOOLS)/cfn-lint/installed
	$(PYTHON) -m pytest tests/schemas

test-e2e: package $(TOOLS)/dev/installed
	@# Naming a test too gives the dependencies the features of `cargo test`, so none is built again.
	cargo build --workspace --profile test --bin simulator --test wire
	@# These mostly wait, each on emulators of its own.
	$(PYTHON) -m pytest --numprocesses 3 tests/e2e

bench: package-function cdk/node_modules/.package-lock.json
	benches/run
	cd cdk && npm run --silent bench
	benches/peers/run

# The one release build. `sam deploy` and the packages both take their binary from it.
build: $(TOOLS)/sam/installed $(TOOLS)/cargo-lambda/installed
	$(TOOLS)/bin/sam build

package: package-function package-cdk

# What is published: the construct then holds the function for both architectures.
release: package-arm64 package

package-function: build $(TOOLS)/dev/installed $(TOOLS)/cfn-lint/installed
	mkdir -p dist
	$(PYTHON) scripts/zip_function.py .aws-sam/build/Function/bootstrap dist/bootstrap.zip
	$(PYTHON) scripts/plain_templates.py template.yaml dist
	$(TOOLS)/bin/cfn-lint --template dist/*.yaml --regions us-east-1 cn-north-1 us-gov-west-1

# A second release build, which is why `make test` leaves it out. cargo-lambda adds rustup's target.
package-arm64: $(TOOLS)/sam/installed $(TOOLS)/cargo-lambda/installed $(TOOLS)/dev/installed
	$(TOOLS)/bin/sam build --build-dir .aws-sam/arm64/build --parameter-overrides Architecture=arm64
	mkdir -p dist
	$(PYTHON) scripts/zip_function.py .aws-sam/arm64/build/Function/bootstrap dist/bootstrap-arm64.zip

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

%/node_modules/.package-lock.json: %/package-lock.json
	cd $* && npm ci
