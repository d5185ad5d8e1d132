#include "base/file.h"
#include "base/alloc.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int file_read(int directory, const char *path, char *text, size_t size)
{
	const int fd = openat(directory, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	size_t length = 0;
	ssize_t got = 0;

	text[0] = '\0';
	if (fd < 0)
		return -errno;
	while (length < size - 1 && (got = read(fd, text + length, size - 1 - length)) > 0)
		length += (size_t)got;
	const int result = got < 0 ? -errno : 0;

	close(fd);
	while (length && isspace((unsigned char)text[length - 1]))
		length--;
	text[length] = '\0';
	return result;
}

int file_read_number(int directory, const char *path, uint64_t *number)
{
	char text[32];
	const int result = file_read(directory, path, text, sizeof(text));

	if (result)
		return result;
	if (!isdigit((unsigned char)text[0]))
		return -EINVAL;
	*number = strtoull(text, NULL, 0);
	return 0;
}

char *file_find_line(int directory, const char *path,
		     bool (*matches)(const char *line, const char *wanted), const char *wanted)
{
	const int fd = openat(directory, path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	char *line = NULL;
	bool found = false;
	size_t size = 0;

	if (fd < 0)
		return NULL;
	FILE *file = alloc_check(fdopen(fd, "r"));

	while (!found && getline(&line, &size, file) > 0) {
		*strchrnul(line, '\n') = '\0';
		found = matches(line, wanted);
	}
	fclose(file);
	if (found)
		return line;
	free(line);
	return NULL;
}
