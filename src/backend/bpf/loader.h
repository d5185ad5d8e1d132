/*
 * Loads a BPF object against a subset of the kernel's types, those that the object names.
 *
 *	autoclosed struct loader loader;
 *	struct split_bpf *split = split_bpf__open_opts(loader_open(&loader));
 *	... loader_load(&loader, split->skeleton);
 *
 * A program may relocate fields, and the sizes and values of named structs, unions and enums. It
 * may not ask for a typedef or for a kernel type's id, which the subset does not keep.
 */
#pragma once

#include <bpf/libbpf.h>
#include <errno.h>

/* The analyser assumes that a system library's function never frees its argument. */
#ifdef __clang_analyzer__
void destroy_skeleton(struct bpf_object_skeleton *skeleton);
#define bpf_object__destroy_skeleton destroy_skeleton
#endif

struct loader {
	struct bpf_object_open_opts options;
	int fd; /* of the file in memory from which libbpf reads the subset, or -1 */
	char path[32];
	char *log; /* empty unless the verifier has refused something */
};

/* The verifier's own codes, such as EACCES, would be taken for a lack of privilege. */
#define LOADER_REFUSED (-ENOEXEC)

#define autoclosed __attribute__((cleanup(loader_close)))

/* Returns the options with which to open the object. */
const struct bpf_object_open_opts *loader_open(struct loader *loader);
/* Returns 0, LOADER_REFUSED or -errno. */
int loader_load(const struct loader *loader, struct bpf_object_skeleton *skeleton);
void loader_close(struct loader *loader);
/* Words what loader_load() returned, or any other -errno. */
const char *loader_strerror(int result);
/* Runs an iterator that writes nothing, to its end. Returns 0 or -errno. */
int loader_run_iterator(const struct bpf_link *link);
