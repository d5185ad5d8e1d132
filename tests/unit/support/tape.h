/* Synthetic recordings in a scratch directory, and the samples that went into them. */
#pragma once

#include "record/writer.h"

typedef VEC(struct sample) sample_vec;
typedef VEC(uint8_t) tape_bytes;

/* cmocka fixtures: the test runs inside a new, empty directory. */
int tape_enter(void **state);
int tape_leave(void **state);
#define IN_SCRATCH(test) cmocka_unit_test_setup_teardown(test, tape_enter, tape_leave)

/* `count` samples of a host with `cgroups` cgroups, half of which run. */
sample_vec tape_samples(uint64_t seed, uint32_t cgroups, size_t count);
void tape_free(sample_vec *samples);
void tape_record(const char *path, const sample_vec *samples);
/* Fails the test on any error. */
sample_vec tape_play(const char *path);
tape_bytes tape_load(const char *path);
/* `mode` is fopen()'s. */
void tape_save(const char *path, const char *mode, const void *bytes, size_t length);
bool tape_warns(const struct sample *sample, const char *code);
/*
 * Asserts that each sample played has the figures of the one written at its time, that the tree is
 * then the same, and that each hole is marked.
 */
void tape_assert_part_of(const sample_vec *played, const sample_vec *written);
