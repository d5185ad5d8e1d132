/* Allocation that never returns NULL: running out of memory ends the process with a message. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* Marks a parameter that a callback has no use for. */
#define UNUSED __attribute__((unused))
/* Marks a `char *` variable to be freed when it goes out of scope. */
#define autofree __attribute__((cleanup(alloc_release)))

__attribute__((returns_nonnull)) void *xcalloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *xreallocarray(void *old, size_t count, size_t size);
__attribute__((returns_nonnull)) char *xstrndup(const char *text, size_t length);
__attribute__((returns_nonnull, format(printf, 1, 2))) char *xasprintf(const char *format, ...);
__attribute__((returns_nonnull, format(printf, 1, 0))) char *xvasprintf(const char *format,
									va_list arguments);
/* NULL is copied as NULL. */
char *xstrdup(const char *text);
/* Returns `pointer`, the result of a library's allocation, which must not be NULL. */
__attribute__((returns_nonnull)) void *alloc_check(void *pointer);
void alloc_release(void *variable);
