# make image. On amd64 it holds both architectures; on arm64, where nothing builds for amd64, only that.

IMAGE_PROGRAMS := $(HOST_ARCH)=build/static/cgperf \
	$(if $(filter amd64,$(HOST_ARCH)),arm64=build/arm64/static/cgperf)

.PHONY: image
image: build/cgperf-image.tar

build/cgperf-image.tar: packaging/image LICENSE Makefile $(filter build/%,$(subst =, ,$(IMAGE_PROGRAMS)))
	$(Q)packaging/deps check image
	$(call step,IMAGE) SOURCE_DATE_EPOCH=$(SOURCE_DATE) $< $@ $(VERSION) $(IMAGE_PROGRAMS)

test-needs: $(if $(filter runtimes runtimes/test_plugin%,$(ONLY:tests/%=%)),image build/cgperf \
	$(addprefix build/share/cgperf.,1 bash zsh))
