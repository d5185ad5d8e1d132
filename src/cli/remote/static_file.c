#include "cli/remote/static_file.h"

#include <elf.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"

#define SELF "/proc/self/exe"

static const struct architecture {
	const char *system, *name;
	Elf64_Half machine;
} architectures[] = {
	{ "Linux x86_64", "amd64", EM_X86_64 },
	{ "Linux aarch64", "arm64", EM_AARCH64 },
};

static bool is_static_for(int fd, Elf64_Half machine)
{
	Elf64_Ehdr header;
	Elf64_Phdr segment;

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header) || header.e_machine != machine)
		return false;
	for (size_t i = 0; i < header.e_phnum; i++) {
		const off_t offset = (off_t)(header.e_phoff + i * sizeof(segment));

		if (pread(fd, &segment, sizeof(segment), offset) != sizeof(segment) ||
		    segment.p_type == PT_INTERP)
			return false;
	}
	return true;
}

static int open_for(const struct architecture *architecture)
{
	autofree char *self = realpath(SELF, NULL);
	autofree char *beside = xasprintf("cgperf-%s", architecture->name);
	autofree char *installed = xasprintf("../lib/cgperf/%s", beside);
	const char *const places[] = {
		SELF,
		beside,
		installed,
		"static/cgperf",
		"arm64/static/cgperf",
		"../arm64/static/cgperf",
	};
	const int directory = open(self ? dirname(self) : "/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	int found = -1;

	for (size_t i = 0; i < ARRAY_SIZE(places) && found < 0; i++) {
		const int fd = openat(directory, places[i], O_RDONLY | O_CLOEXEC);

		if (fd >= 0 && is_static_for(fd, architecture->machine))
			found = fd;
		else if (fd >= 0)
			close(fd);
	}
	close(directory);
	return found;
}

int static_file_open(const char *host, const char *system, struct error *error)
{
	for (size_t i = 0; i < ARRAY_SIZE(architectures); i++) {
		const char *name = architectures[i].name;

		if (strcmp(system, architectures[i].system) != 0)
			continue;
		const int fd = open_for(&architectures[i]);

		if (fd >= 0)
			return fd;
		return error_set(
			error,
			"%s lacks this cgperf, and there is no static file for %s to bring; run `make static ARCH=%s`, and then `make install` if cgperf is installed",
			host, name, name);
	}
	return error_set(
		error,
		"%s runs %.80s, for which there is no static file; only Linux on amd64 and arm64 has one",
		host, system);
}
