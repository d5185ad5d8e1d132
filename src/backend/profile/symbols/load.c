#include "backend/profile/symbols/load.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backend/profile/symbols/symbols.h"
#include "base/clock.h"

#define TIMEOUT_NS (20 * NS_PER_S)

struct load_input {
	int fd;
	bool mapped; /* the user still has it mapped */
	fd_list roots;
};

static uint64_t timespec_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

/* ctime, since `cp -p` and package managers set mtime back. */
static struct file_version read_version(int fd)
{
	struct stat status = { 0 };

	fstat(fd, &status);
	return (struct file_version){ timespec_ns(status.st_ctim), (uint64_t)status.st_size };
}

static bool is_same_version(struct file_version a, struct file_version b)
{
	return a.changed_ns == b.changed_ns && a.size == b.size;
}

static uint64_t unchanged_since(struct file_version version, const struct load_input *input,
				const struct dso_user *user)
{
	const uint64_t origin = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC);
	struct timespec tick;

	/* A file's times can be early by a tick. */
	clock_getres(CLOCK_REALTIME_COARSE, &tick);
	const uint64_t changed = version.changed_ns + timespec_ns(tick);
	/* A time namespace can put the origin before 1970. */
	const uint64_t since = (int64_t)(changed - origin) > 0 ? changed - origin : 0;

	/* Deleting a file also sets its ctime, but a program cannot be written to while it runs. */
	return input->mapped && user->region.mapped_ns < since ? user->region.mapped_ns : since;
}

static int copy_vdso(void)
{
	const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	const int fd = image ? memfd_create("vdso", MFD_CLOEXEC) : -1;

	if (fd < 0 || write(fd, image, image->e_shoff + image->e_shnum * sizeof(Elf64_Shdr)) < 0)
		return -1;
	return fd;
}

static struct load_input open_input(const struct load_request *request)
{
	const struct dso_user *user = &request->user;

	if (request->kind == CODE_KERNEL)
		return (struct load_input){ .fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC) };
	if (request->kind == CODE_JIT)
		return (struct load_input){ .fd = locate_jit_map(user->pid) };
	if (request->kind == CODE_VDSO)
		return (struct load_input){ .fd = copy_vdso() };
	struct load_input input = { .fd = locate_mapped(user) };

	input.mapped = input.fd >= 0;
	input.roots = locate_roots(user, request->hierarchy, request->node);
	if (!input.mapped)
		input.fd = locate_path(&input.roots, request->path, &user->region);
	return input;
}

static bool write_debug_names(const void *fd, int output)
{
	autofree char *id = NULL, *link = NULL;

	symbols_find_debug_names(*(const int *)fd, &id, &link);
	return dprintf(output, "%s %s", id ?: "", link ?: "") > 0;
}

static void add_debug_file(fd_list *files, const struct load_input *input, char *path)
{
	const int fd = locate_path(&input->roots, path, NULL);

	if (fd >= 0)
		vec_push(files, fd);
	free(path);
}

/* Their names take parsing, and the files take opening. No process may do both. */
static fd_list open_debug_files(const struct load_input *input, const char *path)
{
	/* Where gdb looks for a link's name: what comes before the file's directory, and after. */
	static const char *const places[][2] = { { "", "" },
						 { "", "/.debug" },
						 { "/usr/lib/debug", "" } };
	autofree char *id = helper_run_confined(write_debug_names, &input->fd,
						2 * BUILD_ID_LIMIT + 1 + NAME_MAX);
	char *link = id ? strchr(id, ' ') : NULL;
	const char *slash = strrchr(path, '/');
	fd_list files = { 0 };

	if (!link)
		return files;
	*link++ = '\0';
	if (strlen(id) > 2 && !id[strspn(id, "0123456789abcdef")])
		add_debug_file(&files, input,
			       xasprintf("/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2));
	for (size_t at = 0; slash && *link && !strchr(link, '/') && at < ARRAY_SIZE(places); at++)
		add_debug_file(&files, input,
			       xasprintf("%s%.*s%s/%s", places[at][0], (int)(slash - path), path,
					 places[at][1], link));
	return files;
}

static enum load_outcome read_input(struct symtab_builder *builder,
				    const struct load_request *request,
				    const struct load_input *input, struct file_version version)
{
	const enum code_kind kind = request->kind;
	const bool trusted = kind == CODE_KERNEL || kind == CODE_VDSO;

	if (!helper_drop_privilege() && !trusted)
		return LOAD_STILL_ROOT;
	fd_list debug = input->roots.len ? open_debug_files(input, request->path) : (fd_list){ 0 };

	vec_each(root, &input->roots)
		close(*root);
	helper_confine();
	if (kind == CODE_KERNEL)
		symbols_read_kernel(builder, alloc_check(fdopen(input->fd, "r")));
	else if (kind == CODE_JIT)
		symbols_read_jit(builder, alloc_check(fdopen(input->fd, "r")));
	else
		symbols_read_elf(builder, input->fd, debug.at, debug.len);
	vec_free(&debug);
	return kind == CODE_FILE && !is_same_version(version, read_version(input->fd))
		       ? LOAD_MISSING
		       : LOAD_READ;
}

static bool write_symbols(const void *argument, int output)
{
	const struct load_request *request = argument;
	const struct load_input input = open_input(request);
	struct load_result result = { .outcome = LOAD_MISSING };
	struct symtab_builder builder = { 0 };

	if (input.fd >= 0) {
		result.version = read_version(input.fd);
		result.since_ns = unchanged_since(result.version, &input, &request->user);
		result.outcome = request->kind != CODE_KERNEL &&
						 is_same_version(result.version, request->known)
					 ? LOAD_UNCHANGED
					 : LOAD_READ;
	}
	if (result.outcome == LOAD_READ)
		result.outcome = read_input(&builder, request, &input, result.version);
	return write(output, &result, sizeof(result)) == sizeof(result) &&
	       symtab_write(&builder, output);
}

struct helper *load_start(const struct load_request *request)
{
	return helper_start(write_symbols, request, TIMEOUT_NS);
}

struct symtab *load_finish(struct helper *helper, struct load_result *result)
{
	if (!helper || helper_poll(helper) == HELPER_TIMED_OUT) {
		result->outcome = helper ? LOAD_TIMED_OUT : LOAD_NOT_STARTED;
		return NULL;
	}
	const int output = helper_output(helper);
	struct symtab *table = NULL;

	if (helper_poll(helper) != HELPER_DONE ||
	    pread(output, result, sizeof(*result), 0) != sizeof(*result) ||
	    result->outcome > LOAD_STILL_ROOT ||
	    (result->outcome == LOAD_READ && !(table = symtab_map(output, sizeof(*result)))))
		result->outcome = LOAD_CRASHED;
	return table;
}
