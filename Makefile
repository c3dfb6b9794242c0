PREFIX ?= /usr/local
TARGET = $(or $(CARGO_TARGET_DIR),target)
# A tarball from `make dist` has its programs in bin/, and needs no Rust.
BUILT = $(if $(wildcard Cargo.toml),$(TARGET)/release,bin)
PROGRAMS = $(basename $(notdir $(wildcard man/*.1)))
TO = $(DESTDIR)$(PREFIX)
DIST = oc-$(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)-$(shell uname -sm | tr 'A-Z ' 'a-z-')
HOST = $(shell rustc -vV | sed -n 's/^host: //p')
IS_LINUX = $(findstring linux-gnu,$(HOST))
# The programs of `make dist` run on this glibc and any later one.
GLIBC = 2.17
# The releases of OpenClaw that `make e2e` runs: one of each storage era.
JSONL = 2026.7.35
SQLITE = 2026.9.6
# What `make e2e-matrix` runs: the last release of each month, the newest among them.
RELEASES ?= 2026.2.26 2026.3.31 2026.4.27 2026.5.28 2026.6.35 2026.7.35 2026.8.2 $(SQLITE)
# What `make fuzz` runs, and for how long each.
FUZZ_TARGETS ?= $(basename $(notdir $(wildcard tests/fuzz/guided/targets/*.rs)))
FUZZ_SECONDS ?= 180

.PHONY: build run test test-tools lint cross picture prices chaos browser e2e e2e-matrix bench fuzz install uninstall dist

build:
	$(if $(wildcard Cargo.toml),cargo build --release --locked)

run: build
	@$(BUILT)/oc-monitor run --auto

test:
	cargo test --locked

# The ignored tests that need only a tool, such as jq or ntfy, which `make test` does without.
test-tools:
	cargo test --locked --test suite -- --ignored --skip much_chaos --skip the_page_fits
	$(TARGET)/debug/oc-monitor demo | python3 tests/picture.py | diff share/feed.svg -

lint:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cd man && mandoc -Tlint *
	shellcheck .ci/run share/recipes/*.sh share/completions/*.bash share/packaging/*.sh \
		tests/e2e/run tests/e2e/rig/run
	ruff check --no-cache --config tests/ruff.toml tests share/prices
	ruff format --no-cache --config tests/ruff.toml --check tests share/prices
	mypy --strict --cache-dir $(TARGET)/mypy share/prices/generate.py
	deno lint share/recipes tests/e2e/rig
	deno check share/recipes/trigger.js share/recipes/webhook.mjs
	actionlint
	hadolint share/packaging/Dockerfile
	docker-compose -f share/packaging/compose.yaml config --quiet
	rubocop --lint --cache false share/packaging/oc.rb

# For the systems that the tests do not run on. It needs their Rust targets, and cargo-zigbuild.
cross: FLAGS = --locked --target-dir $(TARGET)/cross --config 'profile.dev.package."*".opt-level=0'
cross:
	cargo-zigbuild clippy $(FLAGS) --target aarch64-apple-darwin --all-targets -- -D warnings
	cargo-zigbuild zigbuild $(FLAGS) --target aarch64-unknown-linux-gnu.$(GLIBC)

picture: build
	$(BUILT)/oc-monitor demo | python3 tests/picture.py >share/feed.svg

# This and `make lint` need the packages in share/prices/requirements.txt.
prices:
	mkdir -p $(TARGET)
	python3 share/prices/generate.py >$(TARGET)/prices.jsonl
	mv $(TARGET)/prices.jsonl share/prices/table.jsonl

# This needs ntfy and nats-server too.
chaos:
	cargo test --locked --test suite -- --ignored --nocapture much_chaos

browser:
	cargo test --locked --test suite -- --ignored the_page_fits

e2e: export OC_BIN = $(abspath $(BUILT))
e2e: build
	tests/e2e/run $(SQLITE) feed
	tests/e2e/run $(JSONL) feed
	tests/e2e/run $(JSONL) upgrade $(SQLITE)
	tests/e2e/run $(SQLITE) control
	tests/e2e/run $(JSONL) control
	tests/e2e/run $(SQLITE) cli
	tests/e2e/run $(SQLITE) watch
	tests/e2e/run $(SQLITE) views
	tests/e2e/run $(JSONL) views
	tests/e2e/run $(SQLITE) pulse
	tests/e2e/run $(JSONL) pulse
	tests/e2e/run $(SQLITE) runaway
	tests/e2e/run $(JSONL) runaway
	tests/e2e/run $(SQLITE) phone
	tests/e2e/run $(JSONL) phone
	tests/e2e/run $(SQLITE) remote
	tests/e2e/run $(JSONL) remote

e2e-matrix: export OC_BIN = $(abspath $(BUILT))
e2e-matrix: build
	failed=; for release in $(RELEASES); do tests/e2e/run $$release matrix || failed="$$failed $$release"; done; \
	[ -z "$$failed" ] || { echo "failed:$$failed" >&2; exit 1; }

# The programs that `cargo bench` builds have the tests' crate features too, so measure the tarball's.
bench: export OC_BIN = $(abspath $(TARGET)/$(DIST)/bin)
bench: dist
	cargo bench --locked --bench figures -- $(PARTS)

# Sanitizers need nightly Rust, and have little to find where `unsafe` is forbidden. The dev profile
# checks arithmetic for overflow. Each corpus is kept, so a run goes on from the last one.
fuzz: export CARGO_PROFILE_DEV_OPT_LEVEL ?= 1
fuzz:
	@cargo fuzz --version || { echo 'make fuzz needs cargo-fuzz: run cargo install cargo-fuzz' >&2; exit 1; }
	failed=; for name in $(FUZZ_TARGETS); do \
		mkdir -p $(TARGET)/fuzz/corpus/$$name && \
		cargo fuzz run --fuzz-dir tests/fuzz/guided --target-dir $(TARGET)/fuzz --features libfuzzer \
			--dev --sanitizer none $$name $(TARGET)/fuzz/corpus/$$name tests/fuzz/seeds/$$name -- \
			-dict=tests/fuzz/dictionary -max_total_time=$(FUZZ_SECONDS) -timeout=60 || failed="$$failed $$name"; \
	done; \
	[ -z "$$failed" ] || { echo "failed:$$failed" >&2; exit 1; }

# Under sudo, install what `make` built: root may have no cargo, and would leave its files in target/.
install: $(if $(and $(SUDO_USER),$(wildcard $(BUILT)/oc-monitor)),,build)
	for dir in bin share/oc share/man/man1 share/man/man5 share/man/man7 share/bash-completion/completions \
		share/zsh/site-functions share/fish/vendor_completions.d; do mkdir -p "$(TO)/$$dir" || exit; done
	install $(PROGRAMS:%=$(BUILT)/%) "$(TO)/bin"
	for page in man/*; do install -m 644 $$page "$(TO)/share/man/man$${page##*.}" || exit; done
	cp -R $(filter-out share/completions share/packaging,$(wildcard share/*)) "$(TO)/share/oc"
	script() { cat share/completions/$$1.$$2 2>/dev/null || $(BUILT)/$$1 --completions $$2; }; \
	for name in $(PROGRAMS); do \
		script $$name bash >"$(TO)/share/bash-completion/completions/$$name" && \
		script $$name zsh >"$(TO)/share/zsh/site-functions/_$$name" && \
		script $$name fish >"$(TO)/share/fish/vendor_completions.d/$$name.fish" || exit; \
	done

uninstall:
	for name in $(PROGRAMS); do rm -f "$(TO)/bin/$$name" "$(TO)/share/bash-completion/completions/$$name" \
		"$(TO)/share/zsh/site-functions/_$$name" "$(TO)/share/fish/vendor_completions.d/$$name.fish"; done
	for page in $(notdir $(wildcard man/*)); do rm -f "$(TO)/share/man/man$${page##*.}/$$page"; done
	rm -rf "$(TO)/share/oc"

# On Linux, zig links against an old glibc: pip install -r share/packaging/requirements.txt
dist:
	$(if $(IS_LINUX),cargo-zigbuild zigbuild,cargo build) --locked --profile dist --target $(HOST)$(if $(IS_LINUX),.$(GLIBC))
	rm -rf $(TARGET)/$(DIST)
	mkdir -p $(TARGET)/$(DIST)/bin
	cp $(PROGRAMS:%=$(TARGET)/$(HOST)/dist/%) $(TARGET)/$(DIST)/bin
	cp -R LICENSE Makefile README.md man share $(TARGET)/$(DIST)
	tar -C $(TARGET) -czf $(TARGET)/$(DIST).tar.gz $(DIST)
	@echo $(TARGET)/$(DIST).tar.gz
	@if command -v dpkg-deb >/dev/null; then share/packaging/deb.sh $(TARGET)/$(DIST) $(GLIBC); fi
