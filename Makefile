GO ?= go
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
GOBUILD = CGO_ENABLED=0 $(GO) build -trimpath -ldflags "-X main.version=$(VERSION)"

.PHONY: build
build:
	$(GOBUILD) -o bin/sieverw ./cmd/sieverw

# Each of these is described in docs/development.md.
.PHONY: demo check-demo test test-race test-kernel test-cluster lint sweep bench bench-everyday bench-hard bench-sites bench-bugs bench-patches bench-servers bench-libraries bench-parts dist
demo: build
	examples/demo/run

# Fails if the demo's committed program is not what its source gives. The bytes depend on the compiler: Debian 12's gcc.
check-demo:
	mkdir -p build
	gcc -O2 -s examples/demo/records.c -o build/records
	cmp examples/demo/records build/records

test:
	$(GO) test -p 1 -parallel 2 -timeout 20m ./...

# The race detector needs cgo, and so a C compiler. The test that is skipped is a long simulation in turns.
CONCURRENT = ./corpus/... ./fuzzer/... ./internal/base/... ./internal/campaign/... ./internal/run/sandbox/...
test-race:
	CGO_ENABLED=1 $(GO) test -race -p 1 -parallel 2 -timeout 10m -skip 'LoadFollowsTheNews' $(CONCURRENT)

KERNEL ?= -programs 100000
test-kernel:
	$(GO) test -count 1 -v -timeout 30m ./tests/kernel $(KERNEL)

test-cluster:
	tests/cluster/with-cluster $(GO) test -count 1 -v -tags cluster -run Cluster ./tests

lint:
	$(GO) vet -tags cluster ./...
	golangci-lint run

sweep:
	$(GO) run ./tests/sweep $(SWEEP)

# Builds are kept from one time to the next. Trials and rewritten files are not.
bench: build
	examples/parsers/fetch
	rm -rf build/peers/*/trials build/peers/*/builds/*/*.sieve
	bin/sieverw compare examples/parsers/speed.toml -o build/peers/speed -j 2
	bin/sieverw compare examples/parsers/empty.toml -o build/peers/empty -j 2

bench-everyday: build
	$(GO) run ./tests/everyday $(EVERYDAY)

# These go on where they stopped. Remove build/hard or build/bugs to start afresh.
HARD ?= -j 2 fifth off on paper b43e273
bench-hard: build
	$(GO) run ./tests/hard $(HARD)

bench-sites: build
	$(GO) run ./tests/hard -sites -budget 1m sites on off

bench-bugs: build
	examples/parsers/fetch
	bin/sieverw compare examples/parsers/unseen.toml -o build/bugs -j 2

bench-servers:
	$(GO) run ./tests/servers

bench-libraries: build
	tests/libraries/bench

bench-patches: build
	examples/parsers/fetch
	$(GO) run ./tests/patches
	tests/patches/alike
	tests/patches/updates

bench-parts:
	$(GO) test -run '^$$' -bench . -benchtime 1x -timeout 30m ./tests ./internal/campaign/share

DIST = sieverw-$(VERSION)-linux-amd64
dist:
	mkdir -p dist/$(DIST)
	$(GOBUILD) -o dist/$(DIST)/sieverw ./cmd/sieverw
	cp -r README.md LICENSE docs dist/$(DIST)
	tar -C dist -czf dist/$(DIST).tar.gz $(DIST)
	rm -r dist/$(DIST)

# The runtime's compiled form is committed, so that users need no C compiler.
# These rules are for those who change its source. OUT is where the results go.
OUT ?= .
RUNTIME_BIN = internal/run/executor/internal/boot/runtime.bin
COMPILED = trampolines/stub.bin trampolines/heap.bin trampolines/call.bin trampolines/host.bin $(RUNTIME_BIN)
WARNINGS = -Wall -Wextra -Werror
BARE_FLAGS = -std=gnu11 -O2 $(WARNINGS) -ffreestanding -fpie -fvisibility=hidden -mgeneral-regs-only -mno-red-zone \
	-fno-stack-protector -fno-strict-aliasing -fno-asynchronous-unwind-tables -fcf-protection=none -U_FORTIFY_SOURCE \
	-fno-tree-loop-distribute-patterns -nostdlib -Wl,--build-id=none
STUB_FLAGS = $(BARE_FLAGS) -static -ffunction-sections \
	-Wl,--gc-sections,--no-relax,--no-warn-rwx-segments,-T,trampolines/stub/link.ld
STUB_SOURCES = $(sort $(wildcard trampolines/stub/*.[cS])) $(addprefix trampolines/rt/base/,bytes.c loaded.c process.c)
RUNTIME_FLAGS = $(BARE_FLAGS) -static-pie -Wl,--entry=start_runtime,-z,norelro
RUNTIME_SOURCES = $(sort $(wildcard trampolines/rt/*/*.[cS]))

# The allocator names no C library, so that it loads beside any.
HEAP_FLAGS = -std=gnu11 -O2 $(WARNINGS) -fno-builtin -fPIC -shared -fvisibility=hidden -mgeneral-regs-only -fno-stack-protector \
	-fno-strict-aliasing -fno-tree-loop-distribute-patterns -U_FORTIFY_SOURCE -nostdlib -s \
	-Wl,-soname,libsieverw-heap.so,--build-id=none,--hash-style=both,-Bsymbolic,-z,now

# Nor does the caller. The host of a library has room for the names that it is given, and asks for no version of a function.
PLAIN_FLAGS = -std=gnu11 -O2 $(WARNINGS) -fno-builtin -mgeneral-regs-only -fno-stack-protector -fcf-protection=none \
	-fno-tree-loop-distribute-patterns -U_FORTIFY_SOURCE -nostdlib -s -Wl,--build-id=none,--hash-style=both
CALL_FLAGS = $(PLAIN_FLAGS) -fPIC -shared -fvisibility=hidden -Wl,-soname,libsieverw-call.so,-z,now
ROOM = $(shell printf '%0255d' 0)
HOST_FLAGS = $(PLAIN_FLAGS) -fpie -pie -Wl,--dynamic-linker=L$(ROOM),--no-as-needed

.PHONY: runtime
runtime:
	$(GO) generate ./internal/abi
	mkdir -p build $(dir $(addprefix $(OUT)/,$(COMPILED)))
	gcc $(STUB_FLAGS) -o build/stub.elf $(STUB_SOURCES)
	objcopy -O binary -j .text build/stub.elf $(OUT)/trampolines/stub.bin
	gcc $(RUNTIME_FLAGS) -o build/runtime.elf $(RUNTIME_SOURCES)
	objcopy --strip-all -R .comment build/runtime.elf $(OUT)/$(RUNTIME_BIN)
	gcc $(HEAP_FLAGS) -o $(OUT)/trampolines/heap.bin $(sort $(wildcard trampolines/heap/*.c))
	gcc $(CALL_FLAGS) -o $(OUT)/trampolines/call.bin $(sort $(wildcard trampolines/call/*.c))
	gcc -shared -nostdlib -x c /dev/null -Wl,-soname,N$(ROOM) -o build/library.so
	echo 'void getenv(void) {} void __libc_start_main(void) {}' | gcc -w -shared -nostdlib -x c - -Wl,-soname,libc.so.6 -o build/libc.so
	gcc $(HOST_FLAGS) -o $(OUT)/trampolines/host.bin trampolines/host/host.c build/library.so build/libc.so
	chmod 644 $(addprefix $(OUT)/,$(COMPILED))

# Fails if the committed runtime is not what its source gives. The bytes depend on the compiler: Debian 12's gcc.
.PHONY: check-runtime
check-runtime:
	mkdir -p build
	cp trampolines/rt/abi.h build/abi.h
	$(MAKE) runtime OUT=build
	cmp trampolines/rt/abi.h build/abi.h
	for file in $(COMPILED); do cmp $$file build/$$file || exit; done
