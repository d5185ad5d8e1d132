/* Names a synthetic cgroup path against the host root "host" in the working directory. */
#pragma once

#include <stdbool.h>

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OTHER_ID "fedcba9876543210fedcba9876543210fedcba9876543210fedcba9876543210"
#define POD_UID "7e915e12-ded7-4b8e-84cb-55dd063ce065"
#define POD_UID_ "7e915e12_ded7_4b8e_84cb_55dd063ce065"

/*
 * `expected` is "TITLE|RUNTIME|NAMESPACE|POD|CONTAINER|WORKLOAD", or "plain", or "plain, retry".
 */
#define assert_named(path, expected) named_check(path, expected, __FILE__, __LINE__)
void named_check(const char *path, const char *expected, const char *file, int line);
