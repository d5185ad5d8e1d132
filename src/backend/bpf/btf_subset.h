/*
 * The few of the kernel's types that are wanted, as a small BTF of their own.
 *
 * libbpf reads all 6 MB of the kernel's types, holds them twice, and searches them once for each
 * name. Here the file passes through one small buffer.
 *
 * The subset has every struct, union and enum that has a wanted name, with the members and values
 * that have one. Sizes and offsets are the kernel's, but type ids are not, and pointers are void.
 */
#pragma once

#include <bpf/btf.h>
#include <stdint.h>

#include "base/vec.h"

#define VMLINUX_BTF "/sys/kernel/btf/vmlinux"

struct btf_name {
	char *text;
	uint32_t target_id; /* the kernel's own id for a typedef or function of this name, or 0 */
};

typedef VEC(struct btf_name) btf_name_list;

/* Adds the first `length` bytes of `text`, unless the list has that name. */
void btf_names_add(btf_name_list *names, const char *text, size_t length);
/* NULL if the list lacks it. */
struct btf_name *btf_names_find(const btf_name_list *names, const char *text);
void btf_names_free(btf_name_list *names);

/* Fills in the names' ids too. Returns NULL, with errno set, if the file cannot be read as BTF. */
struct btf *btf_subset_read(const char *path, btf_name_list *names);
