/* A temporary directory of synthetic files for one test. Paths are relative to it. */
#pragma once

/* cmocka's env and teardown. The directory is the working directory in between. */
int scratch_enter(void **state);
int scratch_leave(void **state);

/* Each makes the directories above `path`. */
void scratch_parents(const char *path);
void scratch_directory(const char *path);
void scratch_link(const char *path, const char *target);
__attribute__((format(printf, 2, 3))) void scratch_write(const char *path, const char *format, ...);
void scratch_remove(const char *path);

#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_enter, scratch_leave)
