#include "backend/profile/sampling/tagger.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "backend/bpf/loader.h"
#include "base/file.h"
#include "base/text.h"

/* The analyser assumes that a system library's function never frees its argument. */
#ifdef __clang_analyzer__
#include <bpf/libbpf.h>
void destroy_skeleton(struct bpf_object_skeleton *skeleton);
#define bpf_object__destroy_skeleton destroy_skeleton
#endif
#include "tagger.skel.h"

static bool has_controller(const struct hierarchy *hierarchy, const char *cgroups)
{
	autofree char *line = file_find_line(AT_FDCWD, cgroups, text_starts_with, "perf_event");
	unsigned int id, enabled;

	return line && sscanf(line, "perf_event %u %*u %u", &id, &enabled) == 2 && enabled &&
	       id == hierarchy->id;
}

bool tagger_needed(const struct hierarchy *hierarchy, const char *cgroups)
{
	char enabled[256];

	if (!has_controller(hierarchy, cgroups))
		return true;
	return hierarchy->id == 0 &&
	       (file_read(hierarchy->fd, "cgroup.subtree_control", enabled, sizeof(enabled)) < 0 ||
		!enabled[0]);
}

struct tagger_bpf *tagger_new(const struct hierarchy *hierarchy, bool verbose, struct error *error)
{
	if (!verbose)
		libbpf_set_print(NULL);
	autoclosed struct loader loader;
	struct tagger_bpf *skeleton = tagger_bpf__open_opts(loader_open(&loader));

	if (skeleton)
		skeleton->rodata->hierarchy_id = (int)hierarchy->id;
	const int result = skeleton ? loader_load(&loader, skeleton->skeleton) : -errno;

	if (!result)
		return skeleton;
	error_set(error,
		  "cannot profile: the perf_event controller does not follow the %s hierarchy, and "
		  "the BPF program that stands in for it does not load (%s); allow BPF, %s",
		  hierarchy->name, loader_strerror(result),
		  hierarchy->id
			  ? "or use --hierarchy perf_event"
			  : "or enable a controller in the root's cgroup.subtree_control with "
			    "perf_event not mounted as v1");
	tagger_free(skeleton);
	return NULL;
}

void tagger_free(struct tagger_bpf *tagger)
{
	tagger_bpf__destroy(tagger);
}

int tagger_attach(const struct tagger_bpf *tagger, uint32_t cpu, int sampling_fd, int output_fd)
{
	const int outputs = bpf_map__fd(tagger->maps.outputs);
	const int program = bpf_program__fd(tagger->progs.tag_sample);

	if (bpf_map_update_elem(outputs, &cpu, &output_fd, BPF_ANY) < 0 ||
	    ioctl(sampling_fd, PERF_EVENT_IOC_SET_BPF, program) < 0)
		return -errno;
	return 0;
}
