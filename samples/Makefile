# tensorconv in a Makefile. An output appears whole or not at all, so neither .DELETE_ON_ERROR
# nor mkdir is needed, and `make -j` is safe.

TENSORCONV ?= tensorconv
MATRICES := $(wildcard *.lush)

all: $(MATRICES:%.lush=build/%.mat) build/npy/.done build/workspace.images.lush build/digits-net.t7ios

# Pattern rules: one process for each file.
build/%.mat: %.lush
	$(TENSORCONV) lush2mat $< -o $@

build/%.t7ios: %.t7
	$(TENSORCONV) export-ios $< -o $@ --input-shape 1,16,16

# A batch rule: one process for all the files that changed, which is far faster when they are many.
build/npy/.done: $(MATRICES)
	$(TENSORCONV) convert $? -d $(@D) --to npy
	touch $@

# Several outputs from one run. A pattern rule with several targets runs once for them all.
build/%.images.lush build/%.labels.lush: %.mat
	$(TENSORCONV) mat2lush $< --var images --var labels -d build

clean:
	rm -rf build

.PHONY: all clean
