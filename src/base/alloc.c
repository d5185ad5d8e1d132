#include "base/alloc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *alloc_check(void *pointer)
{
	if (!pointer) {
		fputs("cgperf: out of memory; raise the memory limit or watch a smaller subtree\n",
		      stderr);
		exit(EXIT_FAILURE);
	}
	return pointer;
}

void alloc_release(void *variable)
{
	free(*(void **)variable);
}

void *xcalloc(size_t count, size_t size)
{
	return alloc_check(calloc(count ? count : 1, size));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	return alloc_check(reallocarray(old, count ? count : 1, size));
}

char *xstrdup(const char *text)
{
	return text ? alloc_check(strdup(text)) : NULL;
}

char *xstrndup(const char *text, size_t length)
{
	return alloc_check(strndup(text, length));
}

char *xvasprintf(const char *format, va_list arguments)
{
	char *text;

	return alloc_check(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	text = xvasprintf(format, arguments);
	va_end(arguments);
	return text;
}
