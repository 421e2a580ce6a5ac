# Checks of the C core by itself. Run from the project's root.
PYTHON ?= python3
TEST_ENV ?=
FUZZ_SECONDS ?= 30
ARM_CC ?= aarch64-linux-gnu-gcc
ARM_RUN ?= qemu-aarch64

C_BUILD := build/c
C_CORE := $(wildcard csrc/*/*.c)
C_HEADERS := $(wildcard csrc/*/*.h tests/c/*.h) tests/c/c.mk
C_TESTS := $(patsubst tests/c/%.c,%,$(wildcard tests/c/test_*.c))
C_FUZZERS := $(patsubst tests/c/fuzz_%.c,%,$(wildcard tests/c/fuzz_*.c))
FUZZERS ?= $(C_FUZZERS)
C_FLAGS := -std=c11 -Icsrc
C_WARNINGS := -O2 -Wall -Wextra -Wpedantic -Wvla -Werror
C_SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all \
    -DFTR_CHECKED_SCRATCH
ZIG_CC := $(PYTHON) -m ziglang cc
# Takes the half of util/compiler.h that is for MSVC, which lets any function use any instruction.
C_AS_MSVC := -DFTR_AS_MSVC -fms-extensions -mavx2 -mbmi -mbmi2 -mpclmul -mvpclmulqdq -mxsave \
    -Werror

# $(call c_variant,folder,compiler and flags)
define c_variant
$(C_BUILD)/$(1)/%.o: %.c $(C_HEADERS)
	@mkdir -p $$(@D)
	@$(2) $$(C_FLAGS) -c $$< -o $$@
endef
c_objects = $(patsubst %.c,$(C_BUILD)/$(1)/%.o,$(2))

$(eval $(call c_variant,gcc,gcc $(C_WARNINGS)))
$(eval $(call c_variant,clang,clang $(C_WARNINGS)))
$(eval $(call c_variant,native,$(CC) $(C_SANITIZE)))
$(eval $(call c_variant,arm,$(ARM_CC) $(C_WARNINGS)))
$(eval $(call c_variant,mingw,x86_64-w64-mingw32-gcc $(C_WARNINGS)))
$(eval $(call c_variant,as-msvc,clang --target=x86_64-w64-mingw32 $(C_AS_MSVC)))
$(eval $(call c_variant,macos-arm64,$(ZIG_CC) -target aarch64-macos $(C_WARNINGS)))
$(eval $(call c_variant,macos-x86-64,$(ZIG_CC) -target x86_64-macos $(C_WARNINGS)))
$(eval $(call c_variant,fuzz,clang $(C_SANITIZE) -fsanitize=fuzzer-no-link))

# The comparisons in loops over pixels teach a fuzzer nothing, and tracing them is slow.
$(call c_objects,fuzz,$(wildcard $(addprefix csrc/pixels/,filter_*.c idct_*.c colour.c picture.c)) \
    csrc/check/machine.c): \
    C_FLAGS += -fno-sanitize-coverage=trace-cmp

C_NATIVE_TESTS := $(C_TESTS:%=$(C_BUILD)/native/%)
C_ARM_TESTS := $(C_TESTS:%=$(C_BUILD)/arm/%)
C_FUZZ_TARGETS := $(C_FUZZERS:%=$(C_BUILD)/fuzz/fuzz_%)

$(C_NATIVE_TESTS): $(C_BUILD)/native/%: $(call c_objects,native,tests/c/%.c $(C_CORE))
	@$(CC) $(C_SANITIZE) $^ -lm -o $@

$(C_ARM_TESTS): $(C_BUILD)/arm/%: $(call c_objects,arm,tests/c/%.c $(C_CORE))
	@$(ARM_CC) -static $^ -lm -o $@

$(C_FUZZ_TARGETS): $(C_BUILD)/fuzz/%: $(call c_objects,fuzz,tests/c/%.c $(C_CORE))
	@clang $(C_SANITIZE) -fsanitize=fuzzer $^ -ljpeg -lm -o $@

.PHONY: c-pictures c-warnings c-systems test-c test-c-arm fuzz

c-warnings: $(foreach each,gcc clang,$(call c_objects,$(each),$(C_CORE) $(wildcard tests/c/*.c)))

# Compiled only: nothing here is linked or run.
C_MACOS := $(foreach each,macos-arm64 macos-x86-64,$(call c_objects,$(each),$(C_CORE)))
$(C_MACOS): | $(VENV)/.group-macos
c-systems: $(C_MACOS) $(foreach each,mingw as-msvc,$(call c_objects,$(each),$(C_CORE)))

c-pictures: $(TEST_ENV)
	$(PYTHON) tests/c_pictures.py $(C_BUILD)/pictures

test-c: $(C_NATIVE_TESTS) | c-pictures
	@set -e; for test in $^; do echo $$test; $$test $(C_BUILD)/native; done

test-c-arm: $(C_ARM_TESTS) | c-pictures
	@set -e; for test in $^; do echo $$test; $(ARM_RUN) $$test $(C_BUILD)/arm; done

# The corpus grows from run to run. A finding is saved beside the target's log.
fuzz: $(C_FUZZ_TARGETS) | $(TEST_ENV)
	$(PYTHON) tests/fuzz_seeds.py $(C_BUILD)/corpus
	@for name in $(FUZZERS); do \
	    target=$(C_BUILD)/fuzz/fuzz_$$name; \
	    $$target $(C_BUILD)/corpus/$$name -max_total_time=$(FUZZ_SECONDS) -max_len=8192 \
	        -timeout=20 -artifact_prefix=$$target- 2> $$target.log \
	        || { tail -n 60 $$target.log; exit 1; }; \
	    echo "$$name: $$(tail -n 1 $$target.log)"; \
	done
